"""Finding the clusters that some bonds make, in many lattices at once."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def first_sites(bonds: NDArray[np.bool_], neighbours: NDArray[np.int32]) -> NDArray[np.int64]:
    """Find the first site of each site's cluster, as [..., site], from bonds[..., site, link]."""
    nodes = np.arange(bonds[..., 0].size).reshape(bonds.shape[:-1])
    ends = nodes[..., neighbours[:, : bonds.shape[-1]]][bonds]
    starts = np.broadcast_to(nodes[..., None], bonds.shape)[bonds]
    graph = coo_array((np.ones(len(ends)), (starts, ends)), shape=(nodes.size, nodes.size))
    cluster = connected_components(graph, directed=False)[1]
    return np.unique(cluster, return_index=True)[1][cluster[nodes]] % len(neighbours)


def coins(words: NDArray[np.uint32], first: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Toss a coin for each cluster: the lowest bit of the first word of its first site."""
    return np.take_along_axis(words[..., 0], first, axis=-1) & 1 == 1
