"""Finding the clusters of 16 chains at once, where a vector holds one site of each."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from latticebench_numba.jit import compiled, inline
from latticebench_numba.philox import BATCH
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    aligned_zeros,
    element,
    get,
    least,
    nonzero,
    put,
    trailing_zeros,
    where,
)


class FloodScratch(NamedTuple):
    """One thread's working space."""

    words: Words
    labels: Words
    """Twice the first known site of each site's cluster, plus that site's coin."""
    bonds: NDArray[np.uint16]
    """[site, link], like `neighbours`, with a bit for each chain in which that link is a bond."""

    @classmethod
    def of(cls, neighbours: NDArray[np.int32], vectors: int = BATCH) -> Self:
        """Make room for this lattice, and for so many vectors of random words."""
        bonds = np.zeros(neighbours.shape, np.uint16)
        return cls(aligned_zeros(vectors * SIZE), aligned_zeros(len(neighbours) * SIZE), bonds)


@inline
def bind(scratch: FloodScratch, near: NDArray[np.int32], site: int, link: int, mask: Vector) -> None:
    """Make a link a bond, at both of its ends, in the chains where `mask` is set."""
    lanes = nonzero(mask)
    back = np.uint64(link + len(near) // 2)
    scratch.bonds[np.uint64(site), np.uint64(link)] = scratch.bonds[np.uint64(near[link]), back] = lanes


@inline
def place(label: int, lane: int) -> np.uint64:
    """Return the index in `labels` of the site that a label names, in one chain."""
    return np.uint64((np.int64(label) >> 1) * SIZE + lane)


@inline
def root(labels: Words, label: int, lane: int) -> int:
    """Find the label of a cluster's first site, shortening the path to it."""
    parent = labels[place(label, lane)]
    while labels[place(parent, lane)] != parent:
        grandparent = labels[place(label, lane)] = labels[place(parent, lane)]
        label, parent = parent, grandparent
    return parent


@compiled
def flood(scratch: FloodScratch, neighbours: NDArray[np.int32]) -> None:
    """Give each site the least label of its cluster.

    One pass of whole vectors hands labels on to later sites. Only where two labels then meet does a single
    chain need a union of its own.
    """
    labels = scratch.labels
    links = neighbours.shape[1] // 2
    for site in range(len(neighbours)):
        near, bonds, label = neighbours[site], scratch.bonds[site], get(labels, site)
        for k in range(2 * links):
            if near[k] < site:
                label = where(bonds[k], least(label, get(labels, near[k])), label)
        put(labels, site, label)
    for site in range(len(neighbours)):
        for k in range(links):
            other = neighbours[site, k]
            own, others = get(labels, site), get(labels, other)
            lanes = np.int64(nonzero(own ^ others) & scratch.bonds[site, k])
            while lanes:
                lane = trailing_zeros(lanes)
                lanes &= lanes - 1
                a, b = root(labels, element(own, lane), lane), root(labels, element(others, lane), lane)
                labels[place(max(a, b), lane)] = min(a, b)
    for site in range(len(neighbours)):  # A label's site comes earlier, and so is finished.
        for lane in range(SIZE):
            labels[place(2 * site, lane)] = labels[place(labels[place(2 * site, lane)], lane)]
