"""The task `audit`.

Ising spins face the tests in `ising` and `conditionals`, and in `weighted` if a model gave their
probabilities. Fields face those in `phi4`.
"""
