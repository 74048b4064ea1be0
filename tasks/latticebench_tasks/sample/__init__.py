"""The task `sample`."""
