"""The task `rbm-rg`: train a stack of restricted Boltzmann machines, and ask if it forms block spins.

`experiment` runs the task, with the options in `parameters`. `layers` trains and scores one layer at a time.
`geometry` measures the receptive fields, `tables` gathers those measures, and `figures` draws them. Apart
from all that, `mapping` checks the equations that relate an RBM to variational RG, by enumeration.
"""
