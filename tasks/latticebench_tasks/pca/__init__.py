"""The task `pca`.

`decomposition` finds the components of the data's `matrices`, and `tables` and `figures` show them, for any
model. What the source paper found about particular models is in `hu_singh_scalettar`.
"""
