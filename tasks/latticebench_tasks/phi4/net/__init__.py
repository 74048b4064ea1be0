"""The task `phi4-net`."""
