"""The task `phi4-fit`."""
