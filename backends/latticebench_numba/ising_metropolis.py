"""Ising Metropolis sweeps on packed words.

A phase has three stages: list the words row by row, decide their flips, and apply them. Deciding
is most of the work, and on a list it fills whole vectors however narrow the lattice is.
"""

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.stream import Purpose
from latticebench_numba.ising_lattice import Grid, above, below, fetch, offset, used_lanes, wrap
from latticebench_numba.ising_thresholds import INDEX, OPEN, SEVERAL, SOME, UNDER, decide
from latticebench_numba.jit import compiled, inline
from latticebench_numba.philox import Move
from latticebench_numba.simd import SIZE, Words, leading, load, ramp, shuffle, store
from latticebench_numba.threads import Team, arrive, share, wait

SWEEP = int(Purpose.SWEEP)
LISTED_WORDS = 512

spread_first = shuffle(i // 2 if i % 2 == 0 else SIZE for i in range(SIZE))
spread_second = shuffle((SIZE + i) // 2 if i % 2 == 0 else SIZE for i in range(SIZE))


def list_capacity(grid: Grid) -> int:
    """Count the words that a list needs room for. It ends with a whole row, past `LISTED_WORDS`."""
    return LISTED_WORDS + grid.pitch


@inline
def span(phase: NDArray[np.int32], row: int) -> tuple[int, int]:
    """Return the first column of a phase in this row, and how many words it has there."""
    left, right, colour = phase[2], phase[3], phase[4]
    first = left + ((row + left + colour) & 1)
    return first, (right - first + 1) >> 1


@inline
def list_row(
    spins: Words, grid: Grid, move: Move, row: int, first: int, count: int, work: Words, at: int
) -> None:
    """List each word's index, and its lanes with at least one and at least two unsatisfied bonds."""
    for done in range(0, count, SIZE):
        column = first + 2 * done
        index = offset(grid, row) + column
        centre = fetch(spins, index, 2) ^ move.plan.antiparallel
        left, right = centre ^ fetch(spins, index - 1, 2), centre ^ fetch(spins, index + 1, 2)
        up, down = centre ^ above(spins, grid, row, index, 2), centre ^ below(spins, grid, row, index, 2)
        store(work[INDEX], at + done, ramp(row * grid.columns + column, 2))
        store(work[OPEN], at + done, used_lanes(grid, row))
        store(work[SOME], at + done, left | right | up | down)
        store(work[SEVERAL], at + done, (left & right) | (up & down) | ((left | right) & (up | down)))


@inline
def flip_row(spins: Words, grid: Grid, row: int, first: int, count: int, work: Words, at: int) -> None:
    """Apply a row's listed flips, which belong to every other word."""
    for done in range(0, count, SIZE):
        flips = load(work[UNDER], at + done) & leading(count - done)
        index = offset(grid, row) + first + 2 * done
        store(spins, index, load(spins, index) ^ spread_first(flips, 0))
        store(spins, index + SIZE, load(spins, index + SIZE) ^ spread_second(flips, 0))
    wrap(spins, grid, row)


@compiled
def update_rows(
    spins: Words, grid: Grid, phase: NDArray[np.int32], move: Move, work: Words, top: int, bottom: int
) -> None:
    """Do one phase of a sweep, in the rows from `top` to `bottom`."""
    top, bottom = max(phase[0], top), min(phase[1], bottom)
    while top < bottom:
        end = top
        listed = 0
        while end < bottom and listed < LISTED_WORDS:
            first, count = span(phase, end)
            list_row(spins, grid, move, end, first, count, work, listed)
            listed += count
            end += 1
        decide(move, SWEEP, work, listed, None)
        listed = 0
        for row in range(top, end):
            first, count = span(phase, row)
            flip_row(spins, grid, row, first, count, work, listed)
            listed += count
        top = end


@inline
def sweep(spins: Words, grid: Grid, phases: NDArray[np.int32], move: Move, work: Words, team: Team) -> None:
    """Offer every spin in this thread's rows one flip, phase by phase."""
    top, bottom = share(team, grid.height)
    # Teammates wait only for the rows at each other's edges, so those go first.
    inner_top = top + 1
    inner_bottom = max(inner_top, bottom - 1 - grid.uneven)
    for p in range(len(phases)):
        if team.size == 1:
            update_rows(spins, grid, phases[p], move, work, top, bottom)
        else:
            update_rows(spins, grid, phases[p], move, work, top, inner_top)
            update_rows(spins, grid, phases[p], move, work, inner_bottom, bottom)
            everyone = arrive(team)
            update_rows(spins, grid, phases[p], move, work, inner_top, inner_bottom)
            wait(team, everyone)
