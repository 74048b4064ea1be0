"""The task `rg-flow`: Monte Carlo renormalization of the Ising model.

`experiment` samples at each temperature. `blocking` coarsens the samples, by majority or by the rule that
`learned` trains, and measures each level. `estimates` turns the sums into couplings and exponents, `tables`
gives those errors and checks them, and `figures` draws them.
"""
