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
    """One timed call: its seconds, the amount of work that it did, and its number of rounds."""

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
        self.call = self.prepare()
        self.rounds = 1
        self.synchronize = backend.synchronize or (lambda: None)
        self.lap()
        self.warm_up = perf_counter() - began
        """The seconds spent on importing, compiling, preparing and the first round."""
        taken = self.lap().seconds
        while taken < seconds / 2:
            self.rounds = math.ceil(self.rounds * min(seconds / max(taken, 1e-9), GREATEST_GROWTH))
            taken = self.lap().seconds

    def lap(self) -> Lap:
        """Time one call, including any work that it leaves queued on a device."""
        self.synchronize()
        began = perf_counter()
        amount = self.call(self.rounds)
        self.synchronize()
        seconds = perf_counter() - began
        if not (isinstance(amount, int | float) and amount > 0):
            raise ContractError(f"a workload's call must return the amount that it did, and not {amount!r}")
        return Lap(seconds, amount, self.rounds)


def peak_memory(call: Callable[[], object]) -> int:
    """Return the bytes that a call adds at its peak.

    Tracing sees all that Python and NumPy allocate, even from memory that the process holds already.
    The resident size, read every millisecond, sees other libraries too.
    """
    process = psutil.Process()
    finished = threading.Event()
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
