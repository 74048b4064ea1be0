"""The task `phi4-sample`."""
