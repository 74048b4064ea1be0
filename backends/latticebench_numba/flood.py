"""What the samplers share that keep one site of 16 chains in a vector."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from latticebench_numba.jit import compiled, inline
from latticebench_numba.lattice import Words, aligned_zeros
from latticebench_numba.philox import Move, random_words
from latticebench_numba.simd import (
    SIZE,
    Vector,
    element,
    least,
    load,
    nonzero,
    ramp,
    store,
    trailing_zeros,
    where,
)
from latticebench_numba.team import run_all_or_none

BATCH = 64  # Words drawn at a time.
UPDATES_WORTH_A_THREAD = 2**18


class Scratch(NamedTuple):
    """One thread's working space."""

    words: Words
    labels: Words
    """Twice the first known site of each site's cluster, plus that site's coin."""
    bonds: NDArray[np.uint16]
    """As `neighbours`, with a bit for each chain."""

    @classmethod
    def of(cls, neighbours: NDArray[np.int32]) -> Self:
        sites = len(neighbours)
        bonds = np.zeros(neighbours.shape, np.uint16)
        return cls(aligned_zeros(BATCH * SIZE), aligned_zeros(sites * SIZE), bonds)


@inline
def get(vectors: NDArray[Any], number: Any) -> Vector:
    return load(vectors, np.int64(number) * SIZE)


@inline
def put(vectors: NDArray[Any], number: Any, words: Vector) -> None:
    store(vectors, np.int64(number) * SIZE, words)


@compiled
def draw(words: Words, move: Move, purpose: int, index: int, count: int) -> None:
    """At least `count` words for each chain from `index` on, four to a group from `move.group` on."""
    for n in range((count + 3) // 4):
        block = random_words(
            Move(move.key0, move.key1, move.group + n, move.number, 0), purpose, ramp(index, 1), 0
        )
        for k in range(4):
            put(words, 4 * n + k, block[k])


@inline
def bind(scratch: Scratch, near: NDArray[np.int32], site: int, link: int, mask: Vector) -> None:
    lanes, back = nonzero(mask), np.uint64(link + len(near) // 2)
    scratch.bonds[np.uint64(site), np.uint64(link)] = scratch.bonds[np.uint64(near[link]), back] = lanes


@inline
def place(label: int, lane: int) -> np.uint64:
    return np.uint64((np.int64(label) >> 1) * SIZE + lane)


@inline
def root(labels: Words, label: int, lane: int) -> int:
    """The label of a cluster's first site, shortening the path to it."""
    parent = labels[place(label, lane)]
    while labels[place(parent, lane)] != parent:
        grandparent = labels[place(label, lane)] = labels[place(parent, lane)]
        label, parent = parent, grandparent
    return parent


@compiled
def flood(scratch: Scratch, neighbours: NDArray[np.int32]) -> None:
    """Give each site the least label of its cluster.

    One pass of whole vectors hands labels on to later sites. Only where two labels then meet does a single
    chain need a union of its own.
    """
    labels, links = scratch.labels, neighbours.shape[1] // 2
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
                lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
                a, b = root(labels, element(own, lane), lane), root(labels, element(others, lane), lane)
                labels[place(max(a, b), lane)] = min(a, b)
    for site in range(len(neighbours)):  # A label's site comes earlier, and so is finished.
        for lane in range(SIZE):
            labels[place(2 * site, lane)] = labels[place(labels[place(2 * site, lane)], lane)]


def into_groups(start: NDArray[Any]) -> Words:
    """From [chain, ...] of 32-bit values to [group, ... x chain in the group]."""
    padded = np.pad(start.reshape(len(start), -1), [(0, -len(start) % SIZE), (0, 0)], "edge").view(np.uint32)
    groups = aligned_zeros(len(padded) // SIZE, padded.shape[1], SIZE)
    groups[:] = padded.reshape(len(groups), SIZE, -1).swapaxes(1, 2)
    return groups.reshape(len(groups), -1)


def share_groups(run: Callable[[int, int], None], groups: NDArray[Any], moves: int, threads: int) -> None:
    """Call run(rank, threads) in as many threads as the work is worth."""
    threads = max(1, min(threads, len(groups), groups.size * moves // UPDATES_WORTH_A_THREAD))
    run_all_or_none(lambda rank: run(rank, threads), threads)
