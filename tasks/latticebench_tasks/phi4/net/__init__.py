"""The task `phi4-net`: train a two-layer network whose units are phi^4 fields.

`network` is the model and its exact conditional sampler, `training` is contrastive divergence, and `oracles`
checks the sampler against exact answers. `experiment` runs them on the data, and `figures` draws the result.
"""
