"""Couplings and exponents from sums over samples, by R. H. Swendsen's Monte Carlo RG.

Exponents: Phys. Rev. Lett. 42, 859 (1979). Couplings: Phys. Rev. Lett. 52, 1165 (1984).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from latticebench.rbm.contract import Packed
from latticebench.sampling import bits, stream
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.weights import leave_one_out
from latticebench_tasks.rg_flow.blocking import CELLS, COUPLINGS, block, measure

SITES_AT_ONCE = 2**19
LEAST_SAMPLES_AT_ONCE = 32  # NumPy's inner loops run along the samples.
NEWTON_STEPS = 30
NEWTON_TOLERANCE = 1e-9
LARGEST_COUPLING = 5


class Sums(NamedTuple):
    """Sums for the jackknife: over all samples, and then without each batch of them in turn."""

    moments: Floats
    """The products of pairs from 1 and every operator of every level, as [estimate, n, n]."""
    cells: Floats
    """The histograms of local fields, as [estimate, level, cell]."""


def tally(
    packed: Packed,
    sizes: list[int],
    rule: Floats,
    batches: int,
    key: stream.Key,
    advance: Callable[[float], None],
) -> Sums:
    """Block the samples down through these sizes, and sum what is measured at every level."""
    generator = np.random.default_rng(key)
    samples_at_once = max(SITES_AT_ONCE // sizes[0] ** 2, LEAST_SAMPLES_AT_ONCE)
    moments, cells = [], []
    for batch in np.array_split(packed, batches):
        columns = []
        counts = np.zeros((len(sizes), math.prod(CELLS)), np.int64)
        for chunk in np.array_split(batch, math.ceil(len(batch) / samples_at_once)):
            spins = np.ascontiguousarray(bits.unpack(chunk, sizes[0], sizes[0]).transpose(1, 2, 0))
            levels = [measure(spins)]
            for _ in sizes[1:]:
                spins = block(spins, rule, generator)
                levels.append(measure(spins))
            columns.append(np.vstack([np.ones(len(chunk)), *(level.operators for level in levels)]))
            counts += np.array([level.cells for level in levels])
        operators = np.hstack(columns)
        moments.append(np.einsum("as,bs->ab", operators, operators))
        cells.append(counts)
        advance(len(batch))
    return Sums(leave_one_out(np.array(moments)), leave_one_out(np.array(cells)))


def exponent(sums: Sums, level: int, sector: slice) -> Floats:
    """Return the jackknife estimates of the exponent y, from the step that leads to this level.

    With S the operators of the sector, the linearised RG map T solves
    Cov(S[level], S[level]) T = Cov(S[level], S[level - 1]). Its leading eigenvalue is 2^y.
    """
    moments = sums.moments / sums.moments[:, :1, :1]
    means = moments[:, 0, 1:]
    covariance = moments[:, 1:, 1:] - means[:, :, None] * means[:, None]
    estimates, levels, _ = sums.cells.shape
    operators = means.shape[1] // levels
    by_level = covariance.reshape(estimates, levels, operators, levels, operators)
    same_level = by_level[:, level, sector, level, sector]
    across_levels = by_level[:, level, sector, level - 1, sector]
    leading = np.linalg.eigvals(np.linalg.pinv(same_level) @ across_levels).real.max(axis=1)
    return np.log2(np.where(leading > 0, leading, math.nan))


def couplings(cells: Floats) -> Floats:
    """Return the couplings[estimate, coupling] that best predict each spin from its local fields.

    Newton's method maximises the pseudo-likelihood. The result is NaN if that has no maximum: far in the
    ordered phase no spin goes against its neighbours, and the couplings have no bound.
    """
    up, *field_codes = np.indices(CELLS).reshape(len(CELLS), -1)
    spin = 2 * up - 1
    fields = 2 * np.transpose(field_codes) - 4
    flip_costs = 2.0 * spin[:, None] * fields  # As [cell, coupling], for a coupling of 1.
    found = np.zeros((len(cells), len(COUPLINGS)))
    for _ in range(NEWTON_STEPS):
        flip_chance = expit(-found @ flip_costs.T)
        gradient = (cells * flip_chance) @ flip_costs
        curvature = (cells * flip_chance * (1 - flip_chance))[:, None] * flip_costs.T @ flip_costs
        step = (np.linalg.pinv(curvature) @ gradient[..., None])[..., 0]
        found += step
        if np.abs(step).max() < NEWTON_TOLERANCE:
            break
    converged = np.abs(step).max() < NEWTON_TOLERANCE and np.abs(found).max() < LARGEST_COUPLING
    if converged and (np.linalg.matrix_rank(curvature) == len(COUPLINGS)).all():
        return found
    return np.full_like(found, math.nan)
