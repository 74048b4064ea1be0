"""Error bars and significance tests for Markov chains. Nothing here knows any physics.

- `autocorrelation` gives the error of a mean over chains, and `weights` that of a weighted mean.
- `significance` turns a mean and its error into a p-value.
- `pilot` chooses burn-in and thinning from a trial run, and `equilibrium` judges the run that follows.
- `metric` holds a value with its error, and prints it.
"""
