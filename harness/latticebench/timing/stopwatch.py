"""Timing one workload on one backend, in this process."""

import math
import threading
import tracemalloc
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import psutil

from latticebench.errors import ContractError
from latticebench.plugins import selection
from latticebench.plugins.records import Backend
from latticebench.workloads import Workload

GREATEST_GROWTH = 30


class Lap(NamedTuple):
    seconds: float
    amount: float
    rounds: int = 1


class Stopwatch:
    """A prepared workload, with as many rounds to a call as take `seconds`."""

    def __init__(
        self, backend: Backend, kernel: str, workload: Workload, threads: int, seconds: float
    ) -> None:
        began = perf_counter()
        self.prepare = partial(workload.prepare, selection.implementation(backend, kernel), threads)
        self.call, self.rounds, self.synchronize = self.prepare(), 1, backend.synchronize or (lambda: None)
        self.lap()
        self.warm_up = perf_counter() - began
        """Importing, compiling, preparing and the first round."""
        while (taken := self.lap().seconds) < seconds / 2:
            self.rounds = math.ceil(self.rounds * min(seconds / max(taken, 1e-9), GREATEST_GROWTH))

    def lap(self) -> Lap:
        self.synchronize()
        began = perf_counter()
        amount = self.call(self.rounds)
        self.synchronize()
        seconds = perf_counter() - began
        if not (isinstance(amount, int | float) and amount > 0):
            raise ContractError(f"a workload's call must return the amount that it did, and not {amount!r}")
        return Lap(seconds, amount, self.rounds)


def peak_memory(call: Callable[[], object]) -> int:
    """The bytes that a call adds at its peak.

    Tracing sees all that Python and NumPy allocate, even from memory that the process holds already.
    The resident size, read every millisecond, sees other libraries too.
    """
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.001):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    tracemalloc.start()
    try:
        call()
        return max(tracemalloc.get_traced_memory()[1], max(sizes) - sizes[0])
    finally:
        tracemalloc.stop()
        finished.set()
        watcher.join()
