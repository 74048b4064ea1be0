"""The task `phi4-sample`: one point, with any couplings. `markov` adds the paper's section 2."""
