"""Exact answers for a small machine, from the weight of every state of both layers."""

import numpy as np
from numpy.typing import NDArray

from latticebench.rbm.contract import Machine
from latticebench.statistics.autocorrelation import Floats


def states(units: int) -> NDArray[np.int8]:
    """List every state of a layer, as [2^units, units], in the order of the numbers that they spell."""
    return (2 * (np.arange(2**units)[:, None] >> np.arange(units)[::-1] & 1) - 1).astype(np.int8)


def numbers(spins: NDArray[np.int8]) -> NDArray[np.int64]:
    """Find where each row stands among `states`."""
    return (spins > 0) @ (1 << np.arange(spins.shape[-1])[::-1])


def energies(machine: Machine) -> Floats:
    """Return the energy of every state of both layers, as [v, h]."""
    v, h = (states(units).astype(np.float64) for units in machine.weights.shape)
    return -(v @ machine.weights @ h.T + (v @ machine.visible_bias)[:, None] + h @ machine.hidden_bias)


def joint(machine: Machine) -> Floats:
    """Return p(v, h), as [v, h]."""
    energy = energies(machine)
    weights = np.exp(energy.min() - energy)
    return weights / weights.sum()


def conditional(machine: Machine) -> Floats:
    """Return p(h | v), as [v, h]."""
    both = joint(machine)
    return both / both.sum(axis=1, keepdims=True)


def gibbs_step(machine: Machine) -> Floats:
    """Return the chance of v' after one Gibbs step from v, as [v, v']."""
    return conditional(machine) @ conditional(machine.transposed())
