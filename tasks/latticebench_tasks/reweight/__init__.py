"""The task `reweight`."""
