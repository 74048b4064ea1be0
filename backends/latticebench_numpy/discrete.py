"""The reference `discrete-sample` kernel. Spins are [chain, rung, site].

Tempering is that of Hukushima and Nemoto, J. Phys. Soc. Jpn. 65, 1604 (1996).
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.stream import Purpose
from latticebench.spins.contract import (
    JUMP_SHARE,
    LN_2,
    RUNG_SHIFT,
    SQUARINGS,
    DiscretePlan,
    DiscreteSampler,
    Records,
    Spins,
)
from latticebench_numpy.flood import coins, first_sites
from latticebench_numpy.philox import site_words


def draw(spins: Spins, plan: DiscretePlan, purpose: Purpose, move: int, count: int) -> NDArray[np.uint32]:
    """Draw `count` groups of words for each lattice, as [chain, rung, count, 4]."""
    index = np.arange(spins.shape[0])[:, None] + (np.arange(spins.shape[1]) << RUNG_SHIFT)
    return site_words((plan.key0, plan.key1), purpose, move, index, count)


def ends(values: NDArray[Any], plan: DiscretePlan) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the values at the two ends of each link, as [..., site, link]."""
    return values[..., None], values[..., plan.neighbours[:, : len(plan.pairs)]]


def measure(spins: Spins, plan: DiscretePlan) -> NDArray[np.int64]:
    """Return the sums that `DiscretePlan` defines, as [..., links + 1]."""
    pairs = plan.pairs[np.arange(len(plan.pairs)), *ends(spins + 1, plan)]
    return np.concatenate([pairs, plan.singles[spins + 1][..., None]], axis=-1).sum(axis=-2, dtype=np.int64)


def weigh(weights: NDArray[np.float64], sums: NDArray[np.int64]) -> NDArray[np.float64]:
    """Take the dot product, adding in order so that every backend rounds alike."""
    return np.cumsum(weights * sums, axis=-1)[..., -1]


def accepted(rise: NDArray[np.float64], words: NDArray[np.uint32], share: float = 1.0) -> NDArray[np.bool_]:
    """Accept with the probability share x min(1, exp(-rise))."""
    bounded = np.clip(rise, 0, 64)
    chance = (2.0 ** (SQUARINGS + 1) - bounded) / (2.0 ** (SQUARINGS + 1) + bounded)
    for _ in range(SQUARINGS):
        chance = chance * chance
    return words + 0.5 < chance * (share * 2**32)


def sweep(spins: Spins, plan: DiscretePlan, move: int) -> None:
    """Draw each spin afresh, given its neighbours."""
    chains, rungs, sites = spins.shape
    words = draw(spins, plan, Purpose.SPIN_SWEEP, move, -(-sites // 4)).reshape(chains, rungs, -1)
    for start, stop in pairwise(plan.colours):
        own = plan.order[start:stop]
        word = np.maximum(words[..., start:stop], 1)
        number = sum(
            code[spins[..., near] + 1] for code, near in zip(plan.codes, plan.neighbours[own].T, strict=True)
        )
        low, high = (plan.thresholds[np.arange(rungs)[:, None], k, number] for k in range(2))
        spins[..., own] = (word > low).astype(np.int8) + (word > high) - 1


def flip_clusters(spins: Spins, plan: DiscretePlan, step: int) -> None:
    """Make a Swendsen-Wang move on the signs."""
    links = len(plan.pairs)
    words = draw(spins, plan, Purpose.SPIN_BOND, step, spins.shape[2])
    cuts = plan.cuts[np.arange(spins.shape[1])[:, None, None], np.arange(links), *ends(spins + 1, plan)]
    bonds = np.maximum(words[..., :links], 1) > cuts
    spins[coins(words, first_sites(bonds, plan.neighbours))] *= -1


def jump(spins: Spins, plan: DiscretePlan, step: int) -> None:
    """Offer to empty every occupied site, and to fill each cluster of vacancies with a sign of its own.

    Each cluster that is filled halves the chance of this offer, and each that is emptied halves that of
    the way back. There is no way back to a cluster with mixed signs.
    """
    sites = spins.shape[2]
    vacant = spins == 0
    words = draw(spins, plan, Purpose.SPIN_JUMP, step, sites + 1)
    first = first_sites(np.equal(*ends(vacant, plan)), plan.neighbours)
    offer = (vacant * np.where(coins(words, first), -plan.gauge, plan.gauge)).astype(np.int8)
    surplus = ((first == np.arange(sites)) * np.where(vacant, -1, 1)).sum(axis=-1)
    mixed = (np.multiply(*ends(spins * plan.gauge, plan)) < 0).any(axis=(-2, -1))
    rise = weigh(plan.weights, measure(offer, plan) - measure(spins, plan)) + LN_2 * surplus
    taken = accepted(rise, words[..., sites, 0], JUMP_SHARE) & ~mixed
    spins[taken] = offer[taken]


def swap_rungs(spins: Spins, plan: DiscretePlan, step: int) -> None:
    """Offer to swap lattices with the rung above: even rungs on even steps, and odd on odd."""
    sums = measure(spins, plan)
    words = draw(spins, plan, Purpose.SPIN_SWAP, step, 1)
    for low in range(step % 2, spins.shape[1] - 1, 2):
        rise = weigh(plan.weights[low] - plan.weights[low + 1], sums[:, low + 1] - sums[:, low])
        taken = accepted(rise, words[:, low, 0, 0])
        spins[taken, low : low + 2] = spins[taken, low : low + 2][:, ::-1]


@dataclass
class NumpyDiscreteChains:
    spins: Spins

    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        records = []
        for first in range(count):
            for number in range(step + first * thin, step + (first + 1) * thin):
                self.step(plan, number)
            records.append(self.spins[:, 0].copy())
        spins = np.stack(records, axis=1)
        return Records(spins, measure(spins, plan))

    def step(self, plan: DiscretePlan, number: int) -> None:
        for move in range(number * plan.sweeps, (number + 1) * plan.sweeps):
            sweep(self.spins, plan, move)
        if plan.clusters:
            flip_clusters(self.spins, plan, number)
        if plan.jumps:
            jump(self.spins, plan, number)
        if len(plan.weights) > 1:
            swap_rungs(self.spins, plan, number)


class NumpyDiscreteSampler(DiscreteSampler):
    def open(self, start: Spins, threads: int) -> NumpyDiscreteChains:
        return NumpyDiscreteChains(start.copy())


SAMPLER = NumpyDiscreteSampler()
