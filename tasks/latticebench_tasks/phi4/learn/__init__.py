"""The task `phi4-learn`: learn the couplings of a phi^4 action from data, by maximum likelihood.

`experiment` runs the task, with the options in `parameters` and the examples from `data`. The fit is the
loop in `ascent`. It begins at an action from `starts`, samples the model with `draws`, and moves by the
steps of `newton`. All of these work on the terms dS/dtheta of `terms`. Afterwards `evidence` checks what
the learned action reproduces, `recovery` gives its couplings errors, and `figures` draws them.
"""
