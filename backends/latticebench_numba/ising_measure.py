"""Counting and exporting Ising spins without unpacking them."""

import numpy as np
from numpy.typing import NDArray

from latticebench_numba.ising_lattice import Grid, below, locate, offset, used_lanes
from latticebench_numba.jit import compiled, inline
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    leading,
    load,
    nonzero,
    shuffle,
    store,
    store_two_bytes,
    total,
)
from latticebench_numba.threads import Team, share

BYTE_ONES = 0x01010101
VECTORS_PER_FLUSH = 127  # A byte takes two bonds from each.
TALLY_WORDS = 8 * SIZE

reverse_eights = shuffle(i ^ 7 for i in range(SIZE))


@inline
def lanes_to_bytes(words: Vector, bit: int) -> Vector:
    """Put lanes bit, bit + 8, bit + 16 and bit + 24 each in a byte of its own, ready to be added."""
    return words >> bit & BYTE_ONES


@compiled
def flush(tally: Words, grid: Grid, counts: NDArray[np.int64]) -> None:
    """Add the byte counters to the counts of their chains, and clear them."""
    for bit in range(8):
        counters = load(tally, bit * SIZE)
        store(tally, bit * SIZE, 0)
        for byte in range(2):
            two_lanes = np.int64(total(counters >> 8 * byte & 0x00FF00FF))
            counts[(bit + 8 * byte) & (grid.width - 1)] += two_lanes & 0xFFFF
            counts[(bit + 8 * byte + 16) & (grid.width - 1)] += two_lanes >> 16


@compiled
def count(spins: Words, grid: Grid, tallies: Words, counts: NDArray[np.int64], team: Team) -> None:
    """Set counts[0] and counts[1] to each chain's unlike bonds and up spins, in this thread's rows."""
    for slot in range(grid.width):
        counts[0, slot] = counts[1, slot] = 0
    top, bottom = share(team, grid.height)
    unlike, up, tallied = tallies[0], tallies[1], 0
    for row in range(top, bottom):
        for column in range(0, grid.columns, SIZE):
            index = offset(grid, row) + column
            used = leading(grid.columns - column) & used_lanes(grid, row)
            centre = load(spins, index)
            right = (centre ^ load(spins, index + 1)) & used
            down = (centre ^ below(spins, grid, row, index, 1)) & used
            for bit in range(8):
                store(
                    unlike,
                    bit * SIZE,
                    load(unlike, bit * SIZE) + lanes_to_bytes(right, bit) + lanes_to_bytes(down, bit),
                )
                store(up, bit * SIZE, load(up, bit * SIZE) + lanes_to_bytes(centre & used, bit))
            tallied += 1
            if tallied == VECTORS_PER_FLUSH or (row == bottom - 1 and column + SIZE >= grid.columns):
                flush(unlike, grid, counts[0])
                flush(up, grid, counts[1])
                tallied = 0


@compiled
def export(spins: Words, grid: Grid, line: Words, packed: NDArray[np.uint8], record: int, team: Team) -> None:
    """Write packed[slot, record] for each chain, eight rows (a whole number of bytes) at a time."""
    first_band, last_band = share(team, (grid.rows + 7) // 8)
    for band in range(first_band, last_band):
        sites = 0
        for y in range(8 * band, min(8 * band + 8, grid.rows)):
            row, lane = locate(grid, y)
            for column in range(0, grid.columns, SIZE):
                store(line, sites + column, load(spins, offset(grid, row) + column) >> lane)
            sites += grid.columns
        store(line, sites, 0)
        size = (sites + 7) // 8
        for at in range(0, sites, SIZE):
            store(line, at, reverse_eights(load(line, at), 0))
        for slot in range(len(packed)):
            out = packed[slot, record, band * grid.columns :]
            for pair in range(size // 2):
                store_two_bytes(out, 2 * pair, nonzero(load(line, pair * SIZE) & 1 << slot))
            if size % 2:
                out[size - 1] = nonzero(load(line, size // 2 * SIZE) & 1 << slot)
