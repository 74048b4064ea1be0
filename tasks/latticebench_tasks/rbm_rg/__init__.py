"""The task `rbm-rg`."""
