"""Whether a sampler of any model takes its random numbers from its seed, and uses each of them once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check, Status

CHAINS = 70  # Past two words of 32.
COINCIDENCE = 1e-12  # Far below any case's share of the false-alarm rate.

State = NDArray[Any]
"""The configuration of every chain, [chain, ...]."""
Begin = Callable[[State, int], Callable[[int], State]]
"""Opens chains at a state with a numbered seed. What it returns takes more steps, and gives the state."""


def travelled(before: State, after: State) -> NDArray[np.bool_]:
    """Mark the chains that made too many random choices to agree by chance, even if they were reversed."""
    changed = [
        (np.abs(sign * after - before) > 1e-3).reshape(len(before), -1).mean(axis=1) for sign in (1, -1)
    ]
    return np.minimum(*changed) > 0.25


def left_behind(moved: NDArray[np.bool_], again: Callable[[int], NDArray[np.bool_]]) -> int | None:
    """Find a chain that stays put on seed after seed, while others with the same start travel.

    Such chains are interchangeable, so each one's chance of staying is the share of them that stay.
    """
    suspects = ~moved
    chance = CHAINS * suspects.mean()
    for number in range(2, 100):
        if not suspects.any():
            break
        if chance < COINCIDENCE:
            return int(suspects.argmax())
        stayed = ~again(number)
        suspects = suspects & stayed
        chance *= stayed.mean()
    return None


def check_seeding(begin: Begin, one: State, lengths: Sequence[int]) -> Check:
    """Start every chain at `one`, so that only their random numbers can part them.

    The sampler gets each of `lengths` steps in turn, until most chains have travelled. The others are never
    held against it, since it may be slow.
    """
    start = np.repeat(one[None], CHAINS, axis=0)
    for steps in lengths:
        advance = begin(start, 0)
        first = advance(steps)
        moved = travelled(start, first)
        if moved.mean() > 0.5:
            break
    second = advance(steps)
    differs = first != begin(start, 0)(steps)
    if differs.any():
        chain, *site = np.argwhere(differs)[0].tolist()
        detail = f"a repeated seed gives another state, first at {site} of chain {chain}"
        return Check("", Status.FAIL, detail)
    if moved.mean() <= 0.5:
        return Check("", Status.INCONCLUSIVE, f"the chains have hardly moved after {steps} steps")
    if np.array_equal(first, begin(start, 1)(steps)):
        return Check("", Status.FAIL, f"two seeds give the same state after {steps} steps")
    distinct = len(np.unique(first[moved], axis=0))
    if distinct < moved.sum():
        detail = f"{moved.sum()} chains with one start should all differ, and {distinct} are distinct"
        return Check("", Status.FAIL, f"{detail}: they share random numbers")
    chain = left_behind(moved, lambda seed: travelled(start, begin(start, seed)(steps)))
    if chain is not None:
        detail = f"chain {chain} of {CHAINS} stays near its start on every seed, while the others leave it"
        return Check("", Status.FAIL, detail)
    if np.array_equal(second, begin(first, 0)(steps)):
        return Check("", Status.FAIL, "a second call uses the random numbers of the first again")
    return Check("", Status.PASS, "a seed repeats, and two seeds, two chains or two calls differ")
