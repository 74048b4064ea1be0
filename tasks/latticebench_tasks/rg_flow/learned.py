"""A block rule that an RBM learns: one hidden unit on four spins, shared by every block."""

import numpy as np
from scipy.special import expit

from latticebench.experiment import Context
from latticebench.rbm import RBM
from latticebench.rbm.contract import Machine, Packed, Rule
from latticebench.rbm.training import rates, train
from latticebench.sampling import bits, stream
from latticebench.statistics.autocorrelation import Floats

BLOCKS, EPOCHS, RATE, RULE = 2**18, 4, 0.1, Rule(batch=1024, steps=5, momentum=0.5)


def learn(packed: Packed, size: int, context: Context) -> Machine:
    """From 2 x 2 blocks at random places of random samples."""
    key = stream.derive_key(context.seed, "rg-flow", "rule")
    sample, row, column = (
        np.random.default_rng(key).integers([len(packed), size, size], size=(BLOCKS, 3)).T[..., None]
    )
    sites = (row + np.array([0, 0, 1, 1])) % size * size + (column + np.array([0, 1, 0, 1])) % size
    data = bits.pack_rows(packed[sample, sites // 8] >> 7 - sites % 8 & 1)
    *_, machine = train(context.kernels[RBM], data, (4, 1), RULE, rates(RATE, EPOCHS), key, 1)
    return machine


def rule_of(machine: Machine) -> Floats:
    """p(h | v), made symmetric again, lest noise in the weights mix even operators with odd."""
    return expit(2 * abs(float(machine.weights.mean())) * np.arange(-4, 5, 2))
