"""Timing each workload on several backends, which take turns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latticebench.checks import Status
from latticebench.timing.remote import NotTimed, RemoteStopwatch
from latticebench.timing.stopwatch import Lap
from latticebench.workloads import Workload

LEAST_LAPS = 3
OVERHEAD_SECONDS = 0.01  # A round that is shorter may be mostly the cost of a call, which does not grow.


@dataclass
class Timing:
    """The measurements of one backend on one workload."""

    backend: str
    laps: list[Lap] = field(default_factory=list)
    warm_up: float = math.nan
    memory: float = math.nan
    not_timed: NotTimed | None = None

    def columns(self) -> dict[str, Any]:
        """Return this timing's cells in the table `speed`."""
        rates = [] if self.not_timed else [lap.amount / lap.seconds for lap in self.laps]
        low, median, high = np.quantile(rates or [math.nan], [0.25, 0.5, 0.75])
        return {
            "backend": self.backend,
            "per_second": median,
            "spread": (high - low) / median,
            "runs": len(rates),
            "peak_bytes": self.memory,
            "warm_up_seconds": self.warm_up,
        }


@dataclass
class TurnTaker:
    """Times one workload after another, and spares a slow backend the larger sizes of a family."""

    stopwatches: dict[str, RemoteStopwatch]
    repeats: int
    limit: float
    """The seconds that one backend may spend on the timed calls of one workload."""
    environments: dict[str, Any] = field(default_factory=dict)
    """The libraries and devices of each backend that has run."""
    _last_round: dict[tuple[str, str, str], tuple[int, float]] = field(default_factory=dict)
    """For a backend, kernel and family, the last size and the seconds of a round on it."""

    def time(self, kernel: str, workload: Workload, backends: list[str]) -> list[Timing]:
        """Time a workload on these backends."""
        timings = [self._prepare(backend, kernel, workload) for backend in backends]
        for timing in self._turns(timings):
            lap = self.stopwatches[timing.backend].lap()
            if isinstance(lap, NotTimed):
                timing.not_timed = lap
            else:
                timing.laps.append(lap)
        for timing in timings:
            self._finish(timing, kernel, workload)
        return timings

    def _prepare(self, backend: str, kernel: str, workload: Workload) -> Timing:
        size, seconds = self._last_round.get((backend, kernel, workload.family), (1, 0))
        if seconds > OVERHEAD_SECONDS and seconds * (workload.size / size) ** 2 > self.limit:
            too_slow = NotTimed(Status.UNSUPPORTED, f"a call would take over {self.limit:g} s")
            return Timing(backend, not_timed=too_slow)
        prepared = self.stopwatches[backend].prepare(kernel, workload)
        if isinstance(prepared, NotTimed):
            return Timing(backend, not_timed=prepared)
        warm_up, environment = prepared
        self.environments |= environment
        return Timing(backend, warm_up=warm_up)

    def _turns(self, timings: list[Timing]) -> Iterator[Timing]:
        """Yield the timings that need a lap, back and forth, so that a drift in the machine favours none."""
        for turn in range(self.repeats):
            for timing in reversed(timings) if turn % 2 else timings:
                spent = sum(lap.seconds for lap in timing.laps)
                if not timing.not_timed and (turn < LEAST_LAPS or spent < self.limit):
                    yield timing

    def _finish(self, timing: Timing, kernel: str, workload: Workload) -> None:
        """Measure the memory, and remember the pace for the next size of the family."""
        family = timing.backend, kernel, workload.family
        if timing.not_timed:
            if timing.not_timed.status == Status.INCONCLUSIVE:  # It hung.
                self._last_round[family] = workload.size, math.inf
            return
        self._last_round[family] = workload.size, min(lap.seconds / lap.rounds for lap in timing.laps)
        memory = self.stopwatches[timing.backend].finish()
        if isinstance(memory, NotTimed):
            timing.not_timed = memory
        elif memory:
            timing.memory = memory
