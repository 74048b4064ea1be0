"""Threads that share work inside one kernel call.

They are Python threads running without the GIL. Numba's own threading layers are avoided: one
aborts after a fork, and another when two threads call it at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from latticebench_numba.jit import inline
from latticebench_numba.simd import primitive

POLLS_BEFORE_YIELD = 4096

yield_core = types.ExternalFunction("SwitchToThread" if os.name == "nt" else "sched_yield", types.int32())


@primitive(types.int64, None, types.int64, types.int64)
def fetch_add(builder: Any, data: Any, index: Any, amount: Any) -> Any:
    """Add to one element atomically, and return what it was before."""
    return builder.atomic_rmw("add", builder.gep(data, [index]), amount, "seq_cst")


@primitive(types.int64, None)
def observe(builder: Any, data: Any) -> Any:
    """Read the first element, and with it whatever its last writer had written before."""
    return builder.load_atomic(data, "acquire", 8)


def run_all_or_none(run: Callable[[int], None], threads: int) -> None:
    """Call run(rank) in each thread. If one cannot start none runs, lest a team wait for ever."""
    if threads == 1:
        run(0)
        return
    complete: Future[bool] = Future()

    def run_if_complete(rank: int) -> None:
        if complete.result():
            run(rank)

    with ThreadPoolExecutor(threads) as pool:
        started = []
        try:
            started = [pool.submit(run_if_complete, n) for n in range(threads)]
        finally:
            complete.set_result(bool(started))
        for future in started:
            future.result()


class Team(NamedTuple):
    """One thread's place among those that work on the same arrays, and their counter for barriers."""

    rank: int
    size: int
    arrivals: NDArray[np.int64]


@inline
def share(team: Team, count: int) -> tuple[int, int]:
    """Return the start and the end of this thread's part of range(count)."""
    if team.size == 1:
        return 0, count
    return count * team.rank // team.size, count * (team.rank + 1) // team.size


@inline
def arrive(team: Team) -> int:
    """Announce this thread at a barrier, and return the count of arrivals that completes it."""
    return (fetch_add(team.arrivals, 0, 1) // team.size + 1) * team.size


@inline
def wait(team: Team, everyone: int) -> None:
    """Wait for the count of arrivals that `arrive` returned."""
    polls = 0
    while observe(team.arrivals) < everyone:
        polls += 1
        if polls > POLLS_BEFORE_YIELD:
            yield_core()


@inline
def meet(team: Team) -> None:
    """Wait until the whole team has got this far."""
    if team.size > 1:
        wait(team, arrive(team))
