"""Error bars and significance tests for Markov chains."""
