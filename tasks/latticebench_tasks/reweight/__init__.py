"""The task `reweight`.

Each block becomes one of the `sources`, and those that overlap are joined into `histograms` over the same
`energy_levels`. `tables` evaluates them at the targets, and `scaling` finds Tc from several sizes.
"""
