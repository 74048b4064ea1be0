"""Ising cluster moves on packed words: Wolff by flooding all lanes, Swendsen-Wang by union-find."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Batch, Cluster
from latticebench.sampling.stream import Purpose
from latticebench_numba.ising_lattice import Grid, above, below, locate, offset, used_lanes, wrap
from latticebench_numba.ising_thresholds import INDEX, OPEN, UNDER, decide
from latticebench_numba.jit import compiled, inline, pasted
from latticebench_numba.philox import Move, random_words
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    aligned_zeros,
    broadcast,
    element,
    leading,
    load,
    nonzero,
    ramp,
    shuffle,
    store,
    trailing_zeros,
)

RIGHT_BOND, DOWN_BOND = int(Purpose.RIGHT_BOND), int(Purpose.DOWN_BOND)
CLUSTER_COIN, CLUSTER_SEED = int(Purpose.CLUSTER_COIN), int(Purpose.CLUSTER_SEED)
CUT_THRESHOLD = 3
SEGMENT = 4 * SIZE  # Words of a row that Wolff's flood visits together.
HOPS = 2  # Sideways steps in a visit. Longer straight runs of bonds are rare.

from_left = shuffle(range(SIZE - 1, 2 * SIZE - 1))
from_right = shuffle(range(1, SIZE + 1))


class ClusterScratch(NamedTuple):
    """One thread's working space for cluster moves.

    `right`, `down` and `flips` are laid out like the spins. `drawn` and `pending` say of each segment
    whether its bonds are known, and whether it awaits a visit. Between moves `flips`, `drawn` and
    `pending` are all zero.
    """

    listed: Words
    right: Words
    down: Words
    flips: Words
    drawn: NDArray[np.uint8]
    pending: NDArray[np.uint8]
    parents: NDArray[np.int64]

    @classmethod
    def of(cls, batch: Batch, grid: Grid, listed: Words) -> Self:
        height = grid.height if any(point.update.cluster for point in batch.points) else 0
        right, down, flips = aligned_zeros(3, height * grid.pitch + 5 * SIZE)
        drawn, pending = np.zeros((2, height, -(-grid.columns // SEGMENT)), np.uint8)
        parents = np.zeros(batch.layout.sites if batch.uses(Cluster.SWENDSEN_WANG) else 0, np.int64)
        return cls(listed, right, down, flips, drawn, pending, parents)


@compiled
def draw_bonds(
    spins: Words, grid: Grid, move: Move, scratch: ClusterScratch, row: int, start: int, stop: int
) -> None:
    """Keep or cut the bonds to the right of and below some words of a row."""
    work = scratch.listed
    for purpose in RIGHT_BOND, DOWN_BOND:
        bonds = scratch.right if purpose == RIGHT_BOND else scratch.down
        for column in range(start, stop, SIZE):
            index = offset(grid, row) + column
            other = load(spins, index + 1) if purpose == RIGHT_BOND else below(spins, grid, row, index, 1)
            satisfied = ~(load(spins, index) ^ other ^ move.plan.antiparallel)
            satisfied &= leading(stop - column) & used_lanes(grid, row)
            store(bonds, index, satisfied)
            store(work[OPEN], column - start, satisfied)
            store(work[INDEX], column - start, ramp(row * grid.columns + column, 1))
        decide(move, purpose, work, stop - start, CUT_THRESHOLD)
        for column in range(start, stop, SIZE):
            index = offset(grid, row) + column
            store(bonds, index, load(bonds, index) ^ load(work[UNDER], column - start))


@inline
def segment_columns(grid: Grid, segment: int) -> tuple[int, int]:
    return segment * SEGMENT, min(grid.columns, (segment + 1) * SEGMENT)


@pasted
def need_bonds(spins: Words, grid: Grid, move: Move, scratch: ClusterScratch, row: int, segment: int) -> None:
    """Draw the bonds of a segment, unless that has been done."""
    if not scratch.drawn[row, segment]:
        scratch.drawn[row, segment] = 1
        start, stop = segment_columns(grid, segment)
        draw_bonds(spins, grid, move, scratch, row, start, stop)


@inline
def wake(grid: Grid, pending: NDArray[np.uint8], row: int, segment: int) -> None:
    """Mark a segment, and those that border it, for another visit."""
    height, segments = pending.shape
    pending[row, segment] = 1
    pending[row, segment - 1] = pending[row, segment + 1 - segments] = 1
    pending[row - 1, segment] = pending[row + 1 - height, segment] = 1
    if grid.uneven and (row == 0 or row == height - 2):
        pending[height - 2 - row, segment] = 1


@inline
def grow(grid: Grid, scratch: ClusterScratch, row: int, segment: int) -> bool:
    """Add to the clusters the sites of a segment that are bonded to them, and say if there were any."""
    flips, first = scratch.flips, offset(grid, row)
    start, stop = segment_columns(grid, segment)
    before = first + (start if start else grid.columns) - 1
    entering = broadcast(flips[before] & scratch.right[before])
    added = broadcast(0)
    for column in range(start, stop, SIZE):
        index = first + column
        old, right = load(flips, index), load(scratch.right, index)
        new = old | above(flips, grid, row, index, 1) & above(scratch.down, grid, row, index, 1)
        new |= below(flips, grid, row, index, 1) & load(scratch.down, index)
        used = broadcast(-1)
        if column + SIZE < grid.columns:
            following = load(flips, index + SIZE)
        else:
            used = leading(grid.columns - column)
            following = broadcast(flips[first])
            new = new & used | following & ~used
        for _ in range(HOPS):
            new |= from_left(entering, new & right) & used | from_right(new, following) & right
        new &= used
        entering = old & right
        added |= new ^ old
        store(flips, index, new)
    return nonzero(added) != 0


@inline
def apply_flips(spins: Words, grid: Grid, flips: Words, row: int, start: int, stop: int) -> None:
    """Flip the marked spins in some words of a row, and clear the marks."""
    for index in range(offset(grid, row) + start, offset(grid, row) + stop, SIZE):
        store(spins, index, load(spins, index) ^ load(flips, index))
        store(flips, index, 0)
    wrap(spins, grid, row)


@inline
def random_below(words: Vector, at: int, size: int) -> int:
    """Scale one random word to an integer below `size`."""
    return int(element(words, at)) * size >> 32


@compiled
def plant_seeds(spins: Words, grid: Grid, move: Move, scratch: ClusterScratch) -> None:
    """Mark the random sites from which each chain's Wolff clusters grow."""
    count = int(move.plan.seeds) * grid.width
    for first in range(0, count, SIZE):
        words = random_words(move, CLUSTER_SEED, ramp(first, 1), 0)
        for at in range(min(SIZE, count - first)):
            row, lane = locate(grid, random_below(words[0], at, grid.rows))
            column = random_below(words[1], at, grid.columns)
            scratch.flips[offset(grid, row) + column] |= 1 << (lane + ((first + at) & (grid.width - 1)))
            need_bonds(spins, grid, move, scratch, row, column // SEGMENT)
            wake(grid, scratch.pending, row, column // SEGMENT)


@compiled
def wolff(spins: Words, grid: Grid, move: Move, scratch: ClusterScratch) -> None:
    """Flood down and up in turn until nothing grows.

    Only segments beside recent growth are visited, and their bonds are drawn on the first visit. A
    bond's random number has an address, so the order of growth cannot change the clusters.
    """
    plant_seeds(spins, grid, move, scratch)
    height, segments = scratch.pending.shape
    growing, downwards = True, True
    while growing:
        growing = False
        for turn in range(height):
            row = turn if downwards else height - 1 - turn
            for segment in range(segments):
                if scratch.pending[row, segment]:
                    scratch.pending[row, segment] = 0
                    need_bonds(spins, grid, move, scratch, row, segment)
                    if grow(grid, scratch, row, segment):
                        wake(grid, scratch.pending, row, segment)
                        growing = True
        downwards = not downwards
    for row in range(height):
        for segment in range(segments):
            if scratch.drawn[row, segment]:
                scratch.drawn[row, segment] = 0
                start, stop = segment_columns(grid, segment)
                apply_flips(spins, grid, scratch.flips, row, start, stop)


@inline
def find(parents: NDArray[np.int64], site: int) -> int:
    """Find the first site of a cluster, shortening the path to it."""
    parent = parents[np.uint64(site)]
    while parents[np.uint64(parent)] != parent:
        grandparent = parents[np.uint64(site)] = parents[np.uint64(parent)]
        site, parent = parent, grandparent
    return parent


@inline
def join(parents: NDArray[np.int64], site: int, other: int) -> None:
    a, b = find(parents, site), find(parents, other)
    parents[np.uint64(max(a, b))] = min(a, b)


@compiled
def label(grid: Grid, scratch: ClusterScratch, slot: int) -> None:
    """Link every site of one chain, through ever earlier sites, to the first site of its cluster."""
    parents, columns = scratch.parents, grid.columns
    for y in range(grid.rows):
        row, lane = locate(grid, y)
        right, run = scratch.right[offset(grid, row) :], y * columns
        for x in range(columns):
            parents[np.uint64(y * columns + x)] = run
            run = run if right[x] >> (lane + slot) & 1 else y * columns + x + 1
        if right[columns - 1] >> (lane + slot) & 1:
            join(parents, y * columns, (y + 1) * columns - 1)
    for y in range(grid.rows):
        row, lane = locate(grid, y)
        lower = (y + 1) % grid.rows * columns
        for column in range(0, columns, SIZE):
            bonds = int(nonzero(load(scratch.down, offset(grid, row) + column) & 1 << (lane + slot)))
            while bonds:
                x = column + trailing_zeros(bonds)
                join(parents, y * columns + x, lower + x)
                bonds &= bonds - 1


@compiled
def swendsen_wang(spins: Words, grid: Grid, move: Move, scratch: ClusterScratch, slots: int) -> None:
    """Flip each cluster by the coin of its first site, in the first `slots` chains."""
    flips, parents = scratch.flips, scratch.parents
    for row in range(grid.height):
        draw_bonds(spins, grid, move, scratch, row, 0, grid.columns)
        for column in range(0, grid.columns, SIZE):
            coins = random_words(move, CLUSTER_COIN, ramp(row * grid.columns + column, 1), 0)[0]
            store(flips, offset(grid, row) + column, coins)
    for slot in range(slots):
        label(grid, scratch, slot)
        # In site order, each parent is overwritten by its cluster's coin before any child reads it.
        for y in range(grid.rows):
            row, lane = locate(grid, y)
            coins = flips[offset(grid, row) :]
            for x in range(grid.columns):
                site = np.uint64(y * grid.columns + x)
                own = coins[x] >> (lane + slot) & 1
                parent, parents[site] = parents[site], own
                coin = parents[site] = parents[np.uint64(parent)]
                coins[x] ^= (own ^ coin) << (lane + slot)
    for row in range(grid.height):
        apply_flips(spins, grid, flips, row, 0, grid.columns)
