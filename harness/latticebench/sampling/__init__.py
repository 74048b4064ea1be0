"""Sampling any model.

A `model.LatticeModel` states the physics: its `lattice`, what its `sites` hold, its energy, and which kernel
samples it. `spin_model` derives most of that from a few terms. Each sampling kernel has a subclass of
`chains.Chains`, through which the one `driver` tunes and records. What comes out is a `sample.Sample`, whose
`observables` are the same for every model. `plain` lets one function stand in for any sampling kernel, and
`stream` is the source of every random number.
"""
