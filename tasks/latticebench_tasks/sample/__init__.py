"""The task `sample`. The core runs its scan, and `figure` draws the table of observables."""
