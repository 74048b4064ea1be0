"""Tests of whether configurations are what they claim to be. They are written for any model.

`equilibrium` checks one sample. `seeding` and `mobility` check how a sampler's chains move, and `points`
gathers the points on which the models ask for their kernels to be validated.
"""
