"""The task `phi4-learn`."""
