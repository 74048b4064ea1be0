"""The task `phi4-reweight`."""
