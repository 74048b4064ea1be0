"""The task `autoencoder`."""
