"""Couplings and exponents from sums over samples, by R. H. Swendsen's Monte Carlo RG.

Exponents: Phys. Rev. Lett. 42, 859 (1979). Couplings: Phys. Rev. Lett. 52, 1165 (1984).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from latticebench.sampling import bits, stream
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.weights import leave_one_out
from latticebench_tasks.rg_flow.blocking import CELLS, COUPLINGS, block, measure

SITES_AT_ONCE = 2**19
LEAST_SAMPLES_AT_ONCE = 32  # NumPy's inner loops run along the samples.
NEWTON_STEPS = 30
LARGEST_COUPLING = 5


class Sums(NamedTuple):
    """Over all samples, and then without each block of them in turn."""

    moments: Floats
    """[estimate, n, n]: the products of 1 and of each operator of each level."""
    cells: Floats
    """[estimate, level, cell]."""


def tally(packed: Any, sizes: list[int], rule: Floats, blocks: int, key: stream.Key, advance: Any) -> Sums:
    generator, step = np.random.default_rng(key), max(SITES_AT_ONCE // sizes[0] ** 2, LEAST_SAMPLES_AT_ONCE)
    moments, cells = [], []
    for rows in np.array_split(packed, blocks):
        columns, counts = [], np.zeros((len(sizes), math.prod(CELLS)), np.int64)
        for chunk in np.array_split(rows, -(-len(rows) // step)):
            spins = np.ascontiguousarray(bits.unpack(chunk, sizes[0], sizes[0]).transpose(1, 2, 0))
            levels = [measure(spins), *(measure(spins := block(spins, rule, generator)) for _ in sizes[1:])]
            columns.append(np.vstack([np.ones(len(chunk)), *(level.operators for level in levels)]))
            counts += np.array([level.cells for level in levels])
        operators = np.hstack(columns)
        moments.append(np.einsum("as,bs->ab", operators, operators))
        cells.append(counts)
        advance(len(rows))
    return Sums(leave_one_out(np.array(moments)), leave_one_out(np.array(cells)))


def exponent(sums: Sums, level: int, sector: slice) -> Floats:
    """Of the step that leads to this level: the leading eigenvalue of the linearised map is 2^y."""
    moments = sums.moments / sums.moments[:, :1, :1]
    means, levels = moments[:, 0, 1:], sums.cells.shape[1]
    covariance = moments[:, 1:, 1:] - means[:, :, None] * means[:, None]
    coarse = covariance.reshape(len(means), levels, -1, levels, means.shape[1] // levels)[:, level, sector]
    linearised = np.linalg.pinv(coarse[:, :, level, sector]) @ coarse[:, :, level - 1, sector]
    leading = np.linalg.eigvals(linearised).real.max(axis=1)
    return np.log2(np.where(leading > 0, leading, math.nan))


def couplings(cells: Floats) -> Floats:
    """[estimate, coupling] that best predict each spin from its fields, or NaN where there is no best.

    Far in the ordered phase no spin goes against its neighbours, and the couplings have no bound.
    """
    spin, *fields = np.indices(CELLS).reshape(len(CELLS), -1)
    gaps = 2.0 * (2 * spin - 1)[:, None] * (2 * np.transpose(fields) - 4)  # The cost of a flip, by coupling.
    found = np.zeros((len(cells), len(COUPLINGS)))
    for _ in range(NEWTON_STEPS):
        flip = expit(-found @ gaps.T)
        curvature = (cells * flip * (1 - flip))[:, None] * gaps.T @ gaps
        found += (step := np.linalg.pinv(curvature) @ ((cells * flip) @ gaps)[..., None])[..., 0]
        if np.abs(step).max() < 1e-9:
            break
    settled = np.abs(step).max() < 1e-9 and np.abs(found).max() < LARGEST_COUPLING
    return (
        found if settled and (np.linalg.matrix_rank(curvature) == len(COUPLINGS)).all() else math.nan * found
    )
