"""The task `pca`."""
