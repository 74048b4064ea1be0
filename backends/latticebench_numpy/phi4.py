"""The reference `phi4-sample` kernel.

The cluster move is that of Brower and Tamayo, Phys. Rev. Lett. 62, 1087 (1989).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from latticebench.phi4.contract import FieldSampler, Plan, R, Reals
from latticebench.sampling import stream
from latticebench_numpy.flood import coins, first_sites
from latticebench_numpy.philox import uniform


def draw(plan: Plan, purpose: stream.Purpose, move: int, chains: int, block: int = 0) -> NDArray[np.uint32]:
    """Draw four words for each site, as [4, chain, site]."""
    sites = np.arange(len(plan.order))
    return stream.words((plan.key0, plan.key1), purpose, move, sites, np.arange(chains)[:, None], block)


def sweep(phi: Reals, plan: Plan, move: int) -> None:
    """Give each site a Metropolis step, and then a reflection that is accepted in the same way."""
    uniforms = uniform(draw(plan, stream.Purpose.FIELD_SWEEP, move, len(phi)))
    for start, stop in pairwise(plan.colours):
        sites = plan.order[start:stop]
        a, b, r, step, centre = plan.constants[sites].T
        shift, first, second, _ = uniforms[..., sites]
        field = (plan.weights[sites] * phi[:, plan.neighbours[sites]]).sum(axis=-1) - r
        old = phi[:, sites]
        for reflect, chance in (False, first), (True, second):
            new = 2 * centre * field - old if reflect else old + step * (2 * shift - 1)
            change = (new - old) * ((new + old) * (a + b * (new**2 + old**2)) - field)
            old = np.where(chance < np.exp(-np.maximum(change, 0)), new, old)
        phi[:, sites] = old


def bonded(strength: Reals, words: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Keep each satisfied link with the probability 1 - exp(-2 strength)."""
    return uniform(words) > np.exp(-2 * np.maximum(strength, 0))


def flip_clusters(phi: Reals, plan: Plan, move: int) -> None:
    """Make a Swendsen-Wang move on the signs.

    The linear term is a link to a ghost site, and a cluster with a bond to the ghost never flips.
    """
    links = plan.neighbours.shape[1] // 2
    words = draw(plan, stream.Purpose.FIELD_BOND, move, len(phi))
    bonds = [bonded(plan.weights[:, k] * phi * phi[:, plan.neighbours[:, k]], words[k]) for k in range(links)]
    first = first_sites(np.stack(bonds, axis=-1), plan.neighbours)
    if plan.linear:
        ghost_words = draw(plan, stream.Purpose.FIELD_BOND, move, len(phi), block=1)[0]
        chain, site = np.nonzero(bonded(-plan.constants[:, R] * phi, ghost_words))
        words[0, chain, first[chain, site]] = 0  # Turn the coins of the ghost's clusters to tails.
    phi[coins(np.moveaxis(words, 0, -1), first)] *= -1


@dataclass
class NumpyFields:
    phi: Reals

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        records = []
        for _ in range(count):
            for _ in range(thin):
                for _ in range(plan.sweeps):
                    sweep(self.phi, plan, move)
                    move += 1
                for _ in range(plan.clusters):
                    flip_clusters(self.phi, plan, move)
                    move += 1
            records.append(self.phi.copy())
        return np.stack(records, axis=1)


class NumpyFieldSampler(FieldSampler):
    def open(self, start: Reals, threads: int) -> NumpyFields:
        return NumpyFields(start.copy())


SAMPLER = NumpyFieldSampler()
