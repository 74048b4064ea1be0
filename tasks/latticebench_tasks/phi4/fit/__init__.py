"""The task `phi4-fit`: fit an inhomogeneous phi^4 action to a target action.

`experiment` has the options and measures the final KL divergence, and `figures` draws the result. The fit
itself is in `shared.phi4_descent`, since `phi4-reweight` runs it too.
"""
