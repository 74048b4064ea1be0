"""The reference `xy-sample` kernel. Spins are complex numbers of size 1, as [chain, site].

The cluster move is the embedding of U. Wolff, Phys. Rev. Lett. 62, 361 (1989), with every cluster built.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.stream import Purpose
from latticebench.spins.contract import WEAKEST_FIELD, Reals, XYPlan, XYSampler
from latticebench_numpy.flood import coins, first_sites
from latticebench_numpy.philox import site_words, uniform

Vectors = NDArray[np.complex64]


def draw(spins: Vectors, plan: XYPlan, purpose: Purpose, move: int, count: int) -> NDArray[np.uint32]:
    """Draw `count` groups of words for each chain, as [chain, count, 4]."""
    return site_words((plan.key0, plan.key1), purpose, move, np.arange(len(spins)), count)


def dot(first: Vectors, second: Vectors) -> Reals:
    return first.real * second.real + first.imag * second.imag


def turn(words: NDArray[np.uint32], reach: float) -> Vectors:
    """Draw a rotation that is as likely as its inverse: the tangent of half its angle is uniform."""
    tangent = reach * (2 * uniform(words) - 1)
    return (1 + 1j * tangent) ** 2 / (1 + tangent**2)


def sweep(spins: Vectors, plan: XYPlan, move: int) -> None:
    """Give each site a Metropolis turn, and then a free reflection about its local field."""
    words = draw(spins, plan, Purpose.SPIN_SWEEP, move, -(-spins.shape[1] // 2)).reshape(len(spins), -1, 2)
    for start, stop in pairwise(plan.colours):
        sites, own = plan.order[start:stop], words[:, start:stop]
        field = spins[:, plan.neighbours[sites]].sum(axis=-1)
        old = spins[:, sites]
        new = old * turn(own[..., 0], plan.reach)
        rise = plan.strength * dot(old - new, field)
        new = np.where(uniform(own[..., 1]) < np.exp(-np.maximum(rise, 0)), new, old)
        square = dot(field, field)
        mirrored = 2 * dot(new, field) / np.maximum(square, WEAKEST_FIELD) * field - new
        new = np.where(square > WEAKEST_FIELD, mirrored, new)
        spins[:, sites] = new / np.abs(new)


def flip_clusters(spins: Vectors, plan: XYPlan, step: int) -> None:
    """Make a Swendsen-Wang move on the signs of the spins' components along one random axis."""
    axis = turn(draw(spins, plan, Purpose.SPIN_MIRROR, step, 1)[..., 0], 1.0)
    along = dot(spins, axis)
    words = draw(spins, plan, Purpose.SPIN_BOND, step, spins.shape[1])
    strength = plan.strength * along[..., None] * along[:, plan.neighbours[:, :2]]
    bonds = uniform(words[..., :2]) > np.exp(-2 * np.maximum(strength, 0))
    spins -= 2 * along * coins(words, first_sites(bonds, plan.neighbours)) * axis


@dataclass
class NumpyXYChains:
    spins: Vectors

    def record(self, plan: XYPlan, step: int, thin: int, count: int) -> Reals:
        records = []
        for first in range(count):
            for number in range(step + first * thin, step + (first + 1) * thin):
                for move in range(number * plan.sweeps, (number + 1) * plan.sweeps):
                    sweep(self.spins, plan, move)
                if plan.clusters:
                    flip_clusters(self.spins, plan, number)
            records.append(np.stack([self.spins.real, self.spins.imag], axis=1))
        return np.stack(records, axis=1)


class NumpyXYSampler(XYSampler):
    def open(self, start: Reals, threads: int) -> NumpyXYChains:
        return NumpyXYChains((start[:, 0] + 1j * start[:, 1]).astype(np.complex64))


SAMPLER = NumpyXYSampler()
