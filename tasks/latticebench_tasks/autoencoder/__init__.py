"""The task `autoencoder`: learn the Ising model's order parameter without labels, and find Tc from it.

`network` is the autoencoder and its training. `study` applies it to the samples of one size, and `transition`
extrapolates over the sizes. `experiment` runs them, and `figures` draws the result.
"""
