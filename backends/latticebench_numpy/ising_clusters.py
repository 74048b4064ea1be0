"""The cluster moves of the Ising model.

Swendsen and Wang, Phys. Rev. Lett. 58, 86 (1987); Wolff, Phys. Rev. Lett. 62, 361 (1989).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from latticebench.ising.model import SquareIsing
from latticebench.sampling.stream import Purpose
from latticebench_numpy.philox import Draws


def label(spins: NDArray[np.int8], model: SquareIsing, draws: Draws) -> NDArray[np.int32]:
    """Keep each satisfied bond with probability 1 - exp(-2|J|/T), and number the clusters."""
    *_, cut = model.thresholds()
    sign = -1 if model.coupling < 0 else 1
    site = np.arange(spins.size).reshape(spins.shape)
    ends = []
    for axis, purpose in [(2, Purpose.RIGHT_BOND), (1, Purpose.DOWN_BOND)]:
        kept = (spins * np.roll(spins, -1, axis) == sign) & (draws.uniforms(purpose) >= cut)
        ends.append([site[kept], np.roll(site, -1, axis)[kept]])
    first, second = np.hstack(ends)
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(spins.size, spins.size))
    return connected_components(graph, directed=False)[1].reshape(spins.shape)


def wolff(spins: NDArray[np.int8], model: SquareIsing, draws: Draws, seeds: int) -> NDArray[np.int8]:
    """Flip the clusters that hold any of `seeds` random sites."""
    cluster = label(spins, model, draws)
    rows, columns = draws.sites(seeds)
    chosen = cluster[np.arange(len(spins))[:, None], rows, columns]
    return np.where(np.isin(cluster, chosen), -spins, spins)


def swendsen_wang(spins: NDArray[np.int8], model: SquareIsing, draws: Draws) -> NDArray[np.int8]:
    """Flip each cluster by the coin of its first site."""
    cluster = label(spins, model, draws)
    _, first_site = np.unique(cluster, return_index=True)
    heads = draws.uniforms(Purpose.CLUSTER_COIN).ravel()[first_site] >= 2**31
    return np.where(heads[cluster], -spins, spins)
