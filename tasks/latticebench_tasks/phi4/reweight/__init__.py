"""The task `phi4-reweight`: reweight samples of a real action to a complex one.

`experiment` chooses the source action and checks the result against direct sampling. `complex_action` does
the reweighting, and `figures` draws it.
"""
