"""From a model and its moves to the tables that the kernels read."""

import math
from collections.abc import Sequence
from decimal import Decimal, localcontext
from functools import lru_cache
from itertools import combinations_with_replacement, product

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling import stream
from latticebench.sampling.spin_model import SpinModel, Term, table_of
from latticebench.spins.contract import DiscretePlan, XYPlan
from latticebench.spins.moves import Moves
from latticebench.spins.planar import PlanarModel

SPINS = (-1, 0, 1)


def threshold(probability: Decimal) -> int:
    """A word, taken as 1 if it is 0, is at most the result with this probability. So 0 and 1 are exact."""
    return max(round(probability * 2**32) - 1, 0)


@lru_cache
def neighbour_codes(term: Term, allowed: tuple[int, ...]) -> tuple[dict[int, int], dict[int, list[int]]]:
    """Find the smallest codes for the spins whose sum over a site's neighbours decides this term.

    Returns the code of each spin and, for each sum of codes, the term's value for each spin of the site.
    """
    table, neighbours = table_of(term).tolist(), 2 * len(term.offsets)
    surroundings = list(combinations_with_replacement(allowed, neighbours))
    values = [[sum(table[s + 1][t + 1] for t in near) for s in SPINS] for near in surroundings]
    for codes in sorted(product(range(neighbours + 2), repeat=len(allowed)), key=max):
        code = dict(zip(allowed, codes, strict=True))
        totals = [sum(code[t] for t in near) for near in surroundings]
        by_total = dict(zip(totals, values, strict=True))
        if [by_total[total] for total in totals] == values:
            break  # The codes 0, 1 and neighbours + 1 always do.
    return code, by_total


def singles_of(model: SpinModel) -> NDArray[np.int32]:
    return (table_of(model.site_term) if model.site_term else np.zeros(3)).astype(np.int32)


def heat_bath(model: SpinModel, ladder: Sequence[float]) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """Return the plan's codes and thresholds. Each term is a digit of the number of the surroundings."""
    allowed = model.site.values
    codes = []
    energies = {0: [Decimal(model.coefficient(model.site_term)) * int(value) for value in singles_of(model)]}
    surroundings = 1
    for term in (term for term in model.terms if term.offsets):
        code, by_total = neighbour_codes(term, allowed)
        coefficient = Decimal(model.coefficient(term))
        codes += [[surroundings * code.get(s, 0) for s in SPINS]] * len(term.offsets)
        energies = {
            number + surroundings * total: [e + coefficient * v for e, v in zip(so_far, values, strict=True)]
            for number, so_far in energies.items()
            for total, values in by_total.items()
        }
        surroundings *= max(by_total) + 1
    thresholds = np.zeros((len(ladder), 2, surroundings), np.uint32)
    for (rung, temperature), (number, local) in product(enumerate(ladder), energies.items()):
        lowest = min(local[s + 1] for s in allowed)
        down, vacant, up = (
            ((lowest - local[s + 1]) / Decimal(temperature)).exp() if s in allowed else Decimal(0)
            for s in SPINS
        )
        total_weight = down + vacant + up
        thresholds[rung, :, number] = (
            threshold(down / total_weight),
            threshold((down + vacant) / total_weight),
        )
    return np.array(2 * codes, np.int32), thresholds


def cluster_cuts(model: SpinModel, pairs: NDArray[np.int32], ladder: Sequence[float]) -> NDArray[np.uint32]:
    """A link is cut with the Boltzmann factor of the energy that reversing one of its spins would cost."""
    cuts = np.full((len(ladder), *pairs.shape), stream.WORD, np.uint32)
    changes = pairs[:, ::-1] - pairs
    for link, s, t in np.ndindex(pairs.shape):
        rise = Decimal(model.coefficient(model.links[link][1])) * int(changes[link, s, t])
        if rise > 0:
            cuts[:, link, s, t] = [threshold((-rise / Decimal(temperature)).exp()) for temperature in ladder]
    return cuts


def discrete_plan(model: SpinModel, key: stream.Key, moves: Moves, ladder: Sequence[float]) -> DiscretePlan:
    pairs = np.array([table_of(term) for _, term in model.links], np.int32)
    with localcontext(stream.EXACT):
        codes, thresholds = heat_bath(model, ladder)
        cuts = cluster_cuts(model, pairs, ladder)
    signs = model.jump_signs()
    return DiscretePlan(
        pairs=pairs,
        singles=singles_of(model),
        weights=model.coefficients / np.array(ladder, float)[:, None],
        allowed=np.array(model.site.values, np.int8),
        key0=key[0],
        key1=key[1],
        sweeps=moves.sweeps,
        clusters=int(moves.clusters),
        jumps=int(moves.jumps),
        codes=codes,
        thresholds=thresholds,
        cuts=cuts,
        gauge=np.ones(model.sites, np.int32) if signs is None else signs.ravel(),
        **model.lattice.tables._asdict(),
    )


def xy_plan(model: PlanarModel, key: stream.Key, moves: Moves) -> XYPlan:
    strength = model.coupling / model.temperature
    return XYPlan(
        strength=strength,
        key0=key[0],
        key1=key[1],
        sweeps=moves.sweeps,
        clusters=int(moves.clusters),
        reach=1 / math.sqrt(max(abs(strength), 0.25)),  # About half of the turns are then accepted.
        **model.lattice.tables._asdict(),
    )
