"""A block rule that an RBM learns: one hidden unit on four spins, shared by every block."""

import numpy as np
from scipy.special import expit

from latticebench.experiment import Context
from latticebench.rbm import RBM
from latticebench.rbm.contract import Machine, Packed, Rule
from latticebench.rbm.training import rates, train
from latticebench.sampling import bits, stream
from latticebench.statistics.autocorrelation import Floats

BLOCKS = 2**18
EPOCHS = 4
RATE = 0.1
TRAINING_RULE = Rule(batch=1024, steps=5, momentum=0.5)


def learn(packed: Packed, size: int, context: Context) -> Machine:
    """Train the machine on 2 x 2 blocks, from random places of random samples."""
    key = stream.derive_key(context.seed, "rg-flow", "rule")
    places = np.random.default_rng(key).integers([len(packed), size, size], size=(BLOCKS, 3))
    sample, top, left = places.T[..., None]
    rows = (top + np.array([0, 0, 1, 1])) % size
    columns = (left + np.array([0, 1, 0, 1])) % size
    sites = rows * size + columns
    up = (packed[sample, sites // 8] >> (7 - sites % 8)) & 1
    data = bits.pack_rows(up)
    *_, machine = train(context.kernels[RBM], data, (4, 1), TRAINING_RULE, rates(RATE, EPOCHS), key, 1)
    return machine


def rule_of(machine: Machine) -> Floats:
    """Return p(h | v) as a block rule. It is made symmetric, so noise cannot mix even operators with odd."""
    return expit(2 * abs(float(machine.weights.mean())) * np.arange(-4, 5, 2))
