"""From a model's description to the tables that the kernels read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import lru_cache
from itertools import combinations_with_replacement, product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling import stream
from latticebench.spins.catalogue import NEAREST, Offset, Term
from latticebench.spins.contract import DiscretePlan, XYPlan
from latticebench.spins.model import Model, neighbour

ALGORITHMS = ("metropolis", "hybrid", "tempering")
SPINS = (-1, 0, 1)
CLUSTER_COST = 6  # In sweeps, roughly.


@dataclass(frozen=True)
class Moves:
    """One step of one rung."""

    algorithm: str
    sweeps: int = 1
    clusters: bool = False
    jumps: bool = False

    @classmethod
    def choose(cls, model: Model, algorithm: str) -> Self:
        description = model.description
        clusters = description.clusters(model) and (not model.discrete or model.symmetric)
        if algorithm == "auto":
            cold = model.temperature < description.freezing(model)
            algorithm = "tempering" if cold else "hybrid" if clusters else "metropolis"
        if algorithm == "metropolis":
            return cls(algorithm)
        jumps = description.jumps and description.rivalry(model) < math.inf
        return cls(algorithm, 6 if clusters and model.discrete else 3, clusters, jumps)

    @property
    def cost(self) -> int:
        return self.sweeps + CLUSTER_COST * (self.clusters + self.jumps)


@lru_cache(1)
def lattice(rows: int, columns: int, offsets: tuple[Offset, ...]) -> dict[str, Any]:
    """The neighbours, and the order of a sweep. The last row or column of an odd side has its own colours."""
    down, right = (np.append(np.arange(side - 1) % 2, 1 + side % 2) for side in (rows, columns))
    colour = np.add.outer(3 * down, right).ravel()
    sites = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    both_ways = *offsets, *((-row, -column) for row, column in offsets)
    return {
        "neighbours": np.stack([neighbour(sites, offset).ravel() for offset in both_ways], axis=1),
        "order": np.argsort(colour, kind="stable").astype(np.int32),
        "colours": np.unique(np.append(0, np.cumsum(np.bincount(colour)))).astype(np.int32),
    }


def threshold(probability: Decimal) -> int:
    """A word, taken as 1 if it is 0, is at most this with that probability. So 0 and 1 are exact."""
    return max(round(probability * 2**32) - 1, 0)


@lru_cache
def felt(term: Term, spins: tuple[int, ...]) -> tuple[dict[int, int], dict[int, list[int]]]:
    """A small code for each spin, and from the sum of the neighbours' codes, the term for each own spin."""
    count = 2 * len(term.offsets)
    for codes in sorted(product(range(count + 2), repeat=len(spins)), key=max):
        code = dict(zip(spins, codes, strict=True))
        cases = [
            (sum(code[t] for t in near), [sum(int(term.value(s, t)) for t in near) for s in SPINS])
            for near in combinations_with_replacement(spins, count)
        ]
        if all((known := dict(cases))[total] == values for total, values in cases):
            break
    return code, known


def heat_bath(model: Model, temperatures: Sequence[float]) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """The plan's codes and thresholds."""
    spins, site, codes, stride = model.description.spins, model.site_term, [], 1
    energies = {0: [Decimal(getattr(model, site.parameter)) * int(site.value(s)) for s in SPINS]}
    for term in (term for term in model.description.terms if term.offsets):
        (code, known), coupling = felt(term, spins), Decimal(getattr(model, term.parameter))
        codes += [[stride * code.get(s, 0) for s in SPINS]] * len(term.offsets)
        energies = {
            number + stride * total: [e + coupling * value for e, value in zip(so_far, values, strict=True)]
            for number, so_far in energies.items()
            for total, values in known.items()
        }
        stride *= max(known) + 1
    thresholds = np.zeros((len(temperatures), 2, stride), np.uint32)
    for (rung, temperature), (number, local) in product(enumerate(temperatures), energies.items()):
        lowest = min(local[s + 1] for s in spins)
        down, vacant, up = (
            ((lowest - local[s + 1]) / Decimal(temperature)).exp() if s in spins else Decimal(0)
            for s in SPINS
        )
        total = down + vacant + up
        thresholds[rung, :, number] = threshold(down / total), threshold((down + vacant) / total)
    return np.array(2 * codes, np.int32), thresholds


def discrete_plan(model: Model, key: stream.Key, moves: Moves, temperatures: Sequence[float]) -> DiscretePlan:
    pairs = np.zeros((len(model.links), 3, 3), np.int32)
    cuts = np.full((len(temperatures), *pairs.shape), stream.WORD, np.uint32)
    with localcontext(stream.EXACT):
        codes, thresholds = heat_bath(model, temperatures)
        for (link, (_, term)), s, t in product(enumerate(model.links), SPINS, SPINS):
            pairs[link, s + 1, t + 1] = term.value(s, t)
            rise = Decimal(getattr(model, term.parameter)) * (int(term.value(-s, t)) - int(term.value(s, t)))
            if rise > 0:
                cuts[:, link, s + 1, t + 1] = [
                    threshold((-rise / Decimal(one)).exp()) for one in temperatures
                ]
    parity = np.add.outer(np.arange(model.rows), np.arange(model.columns)).ravel() % 2
    return DiscretePlan(
        pairs=pairs,
        singles=model.site_term.value(np.array(SPINS)).astype(np.int32),
        weights=model.couplings / np.array(temperatures, float)[:, None],
        allowed=np.array(model.description.spins, np.int8),
        key0=key[0],
        key1=key[1],
        sweeps=moves.sweeps,
        clusters=int(moves.clusters),
        jumps=int(moves.jumps),
        codes=codes,
        thresholds=thresholds,
        cuts=cuts,
        gauge=(1 - 2 * parity * (model.coupling < 0)).astype(np.int32),
        **lattice(model.rows, model.columns, tuple(offset for offset, _ in model.links)),
    )


def xy_plan(model: Model, key: stream.Key, moves: Moves) -> XYPlan:
    strength = model.coupling / model.temperature
    return XYPlan(
        strength=strength,
        key0=key[0],
        key1=key[1],
        sweeps=moves.sweeps,
        clusters=int(moves.clusters),
        reach=1 / math.sqrt(max(abs(strength), 0.25)),  # About half of the turns are then accepted.
        **lattice(model.rows, model.columns, NEAREST),
    )
