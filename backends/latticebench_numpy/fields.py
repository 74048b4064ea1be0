"""The reference `phi4-sample` kernel.

The cluster move is that of Brower and Tamayo, Phys. Rev. Lett. 62, 1087 (1989).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from latticebench.phi4.contract import UNIFORM_SHIFT, FieldSampler, Plan, R, Reals
from latticebench.sampling import stream


def draw(plan: Plan, purpose: stream.Purpose, move: int, chains: int, block: int = 0) -> NDArray[np.uint32]:
    """Four words, each [chain, site]."""
    sites = np.arange(len(plan.order))
    return stream.words((plan.key0, plan.key1), purpose, move, sites, np.arange(chains)[:, None], block)


def uniform(words: NDArray[np.uint32]) -> Reals:
    return ((words >> UNIFORM_SHIFT).astype(np.float32) + 0.5) / 2 ** (32 - UNIFORM_SHIFT)


def sweep(phi: Reals, plan: Plan, move: int) -> None:
    """At each site a Metropolis step, and then a reflection that is accepted in the same way."""
    uniforms = uniform(draw(plan, stream.Purpose.FIELD_SWEEP, move, len(phi)))
    for start, stop in pairwise(plan.colours):
        sites = plan.order[start:stop]
        (a, b, r, step, centre), (shift, first, second, _) = plan.constants[sites].T, uniforms[..., sites]
        field = (plan.weights[sites] * phi[:, plan.neighbours[sites]]).sum(axis=-1) - r
        old = phi[:, sites]
        for reflect, chance in (False, first), (True, second):
            new = 2 * centre * field - old if reflect else old + step * (2 * shift - 1)
            change = (new - old) * ((new + old) * (a + b * (new**2 + old**2)) - field)
            old = np.where(chance < np.exp(-np.maximum(change, 0)), new, old)
        phi[:, sites] = old


def flip_clusters(phi: Reals, plan: Plan, move: int) -> None:
    """Swendsen-Wang on the signs. The linear term is a link to a ghost site, whose cluster never flips."""
    chains, sites = phi.shape
    words, node = (
        draw(plan, stream.Purpose.FIELD_BOND, move, chains),
        1 + np.arange(phi.size).reshape(phi.shape),
    )
    links = [
        (plan.weights[:, k] * phi * phi[:, plan.neighbours[:, k]], words[k], node[:, plan.neighbours[:, k]])
        for k in range(plan.neighbours.shape[1] // 2)
    ]
    links.append(
        (-plan.constants[:, R] * phi, draw(plan, stream.Purpose.FIELD_BOND, move, chains, 1)[0], 0 * node)
    )
    kept = [uniform(word) > np.exp(-2 * np.maximum(strength, 0)) for strength, word, _ in links]
    first, second = np.hstack(
        [[node[keep], other[keep]] for keep, (_, _, other) in zip(kept, links, strict=True)]
    )
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(1 + chains * sites,) * 2)
    cluster = connected_components(graph, directed=False)[1]
    heads = np.append(0, words[0] & 1)[
        np.unique(cluster, return_index=True)[1]
    ]  # The coin of its first site.
    phi[heads[cluster[node]] == 1] *= -1


@dataclass
class NumpyFields:
    phi: Reals

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        records = []
        for _ in range(count):
            for update in ([sweep] * plan.sweeps + [flip_clusters] * plan.clusters) * thin:
                update(self.phi, plan, move)
                move += 1
            records.append(self.phi.copy())
        return np.stack(records, axis=1)


class NumpyFieldSampler(FieldSampler):
    def open(self, start: Reals, threads: int) -> NumpyFields:
        return NumpyFields(start.copy())


SAMPLER = NumpyFieldSampler()
