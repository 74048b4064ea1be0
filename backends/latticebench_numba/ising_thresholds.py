"""Comparing the uniforms of listed Ising words with their thresholds, from as few random bits as will do.

The highest bit in which a uniform and its threshold differ decides. Eight bits settle all 32 lanes
of seven words in eight; the rest go on a shorter list, and draw more bits while any lane is tied.
"""

import numpy as np

from latticebench_numba.jit import compiled, inline
from latticebench_numba.philox import Move, random_words
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    broadcast,
    leading,
    load,
    nonzero,
    select,
    store,
    trailing_zeros,
)

# The rows of a list: each word's index, the lanes to decide, the lanes that have at least one and at
# least two unsatisfied bonds, and the lanes found to be under their threshold.
INDEX, OPEN, SOME, SEVERAL, UNDER = range(5)
TIES = 5  # The shorter list has the same rows, this much further down.
ORIGIN = 10  # Where each word of the shorter list came from.
ROWS = 11


@inline
def compare(
    move: Move, purpose: int, work: Words, rows: int, at: int, block: int, bond: int | None
) -> tuple[Vector, Vector]:
    """Find the lanes where four bits of the uniform are less than the threshold's, and equal to them."""
    words, planes = random_words(move, purpose, load(work[rows + INDEX], at), block), move.plan.planes
    less, equal = broadcast(0), broadcast(-1)
    for k in range(3, -1, -1):
        plane = np.uint64(4 * block + k)
        if bond is None:
            bit = load(work[rows + SOME], at) & planes[plane, 1] ^ planes[plane, 0]
            bit ^= load(work[rows + SEVERAL], at) & planes[plane, 2]
        else:
            bit = broadcast(planes[plane, bond])
        differ = bit ^ words[k]
        less, equal = select(differ, bit, less), equal & ~differ
    return less, equal


@inline
def list_ties(work: Words, listed: int) -> int:
    """Copy the words that have open lanes to the shorter list, and count them."""
    ties = np.uint64(0)
    for first in range(0, listed, 64):
        tied = 0
        for at in range(first, min(first + 64, listed), SIZE):
            tied |= int(nonzero(load(work[OPEN], at))) << (at - first)
        while tied:
            origin = np.uint64(first + trailing_zeros(tied))
            tied &= tied - 1
            for row in range(UNDER):
                work[TIES + row, ties] = work[row, origin]
            work[ORIGIN, ties] = origin
            ties += np.uint64(1)
    return int(ties)


@compiled
def decide(move: Move, purpose: int, work: Words, listed: int, bond: int | None) -> None:
    """Fill the row UNDER. `bond` is the number of a bond's threshold, or None for those of spin flips."""
    for at in range(0, listed, SIZE):
        lanes = load(work[OPEN], at) & leading(listed - at)
        less0, equal0 = compare(move, purpose, work, 0, at, 0, bond)
        less1, equal1 = compare(move, purpose, work, 0, at, 1, bond)
        store(work[UNDER], at, lanes & (less0 | equal0 & less1))
        store(work[OPEN], at, lanes & equal0 & equal1)
    ties = list_ties(work, listed)
    for at in range(0, ties, SIZE):
        under, tied = broadcast(0), load(work[TIES + OPEN], at) & leading(ties - at)
        for block in range(2, 8):
            less, equal = compare(move, purpose, work, TIES, at, block, bond)
            under, tied = under | tied & less, tied & equal
            if not nonzero(tied):
                break
        store(work[TIES + UNDER], at, under)
    for at in range(ties):
        work[UNDER, work[ORIGIN, at]] |= work[TIES + UNDER, at]
