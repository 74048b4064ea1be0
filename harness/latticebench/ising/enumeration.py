"""Exact answers on small lattices, by going through every configuration."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.model import Ising

MAX_SITES = 25


@cache
def density_of_states(rows: int, columns: int) -> NDArray[np.int64]:
    """The number of configurations with [unlike bonds, up spins]."""
    sites = rows * columns
    everything, last_column = 2**sites - 1, sum(1 << (row + 1) * columns - 1 for row in range(rows))
    counts = np.zeros((2 * sites + 1) * (sites + 1), np.int64)
    half = 2 ** (sites - 1)  # The other half are these, reversed.
    for first in range(0, half, 2**16):
        spins = np.arange(first, min(first + 2**16, half), dtype=np.uint32)
        right = (spins >> 1) & (everything ^ last_column) | (spins << columns - 1) & last_column
        down = (spins >> columns | spins << sites - columns) & everything
        unlike = np.bitwise_count(spins ^ right) + np.bitwise_count(spins ^ down)
        counts += np.bincount(unlike * np.uint16(sites + 1) + np.bitwise_count(spins), minlength=len(counts))
    table = counts.reshape(-1, sites + 1)
    return table + table[:, ::-1]


def distribution(model: Ising) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Each possible pair of unlike bonds and up spins, and its probability."""
    counts = density_of_states(model.rows, model.columns)
    unlike, up = counts.nonzero()
    exponents = -2 * model.reduced_coupling * unlike
    weights = counts[unlike, up] * np.exp(exponents - exponents.max())
    possible = weights > 1e-200
    return unlike[possible], up[possible], weights[possible] / weights.sum()
