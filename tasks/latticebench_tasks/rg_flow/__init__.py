"""The task `rg-flow`."""
