"""Timing every workload on several backends in turn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latticebench.checks import Status
from latticebench.timing import remote
from latticebench.timing.remote import Missed, Remote
from latticebench.timing.stopwatch import Lap
from latticebench.workloads import Workload

LEAST_LAPS = 3
OVERHEAD_SECONDS = 0.01  # A round that is shorter may be mostly the cost of a call, which does not grow.


@dataclass
class Entry:
    """One backend on one workload."""

    backend: str
    laps: list[Lap] = field(default_factory=list)
    warm_up: float = math.nan
    memory: float = math.nan
    missed: Missed | None = None

    def take(self, answer: Any) -> Any:
        self.missed = answer if isinstance(answer, Missed) else None
        return None if self.missed else answer

    def columns(self) -> dict[str, Any]:
        rates = [] if self.missed else [lap.amount / lap.seconds for lap in self.laps]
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
class Race:
    remotes: dict[str, Remote]
    repeats: int
    limit: float
    """The seconds that one backend may spend on the timed calls of one workload."""
    facts: dict[str, Any] = field(default_factory=dict)
    _last: dict[tuple[str, str, str], tuple[int, float]] = field(default_factory=dict)
    """For a backend's family, the last size and the seconds of a round on it."""

    def run(self, kernel: str, number: int, workload: Workload, backends: list[str]) -> list[Entry]:
        entries = [Entry(name) for name in backends]
        for entry in entries:
            self._prepare(entry, kernel, number, workload)
        for entry in self._turns(entries):
            if lap := entry.take(self.remotes[entry.backend].ask(remote.lap)):
                entry.laps.append(lap)
        for entry in entries:
            family = entry.backend, kernel, workload.family
            if not entry.missed:
                entry.memory = entry.take(self.remotes[entry.backend].ask(remote.finish)) or math.nan
                self._last[family] = workload.size, min(lap.seconds / lap.rounds for lap in entry.laps)
            elif entry.missed.status == Status.INCONCLUSIVE:
                self._last[family] = workload.size, math.inf
        return entries

    def _prepare(self, entry: Entry, kernel: str, number: int, workload: Workload) -> None:
        size, seconds = self._last.get((entry.backend, kernel, workload.family), (1, 0))
        if seconds > OVERHEAD_SECONDS and seconds * (workload.size / size) ** 2 > self.limit:
            entry.missed = Missed(Status.UNSUPPORTED, f"a call would take over {self.limit:g} s")
        elif prepared := entry.take(self.remotes[entry.backend].prepare(kernel, number)):
            entry.warm_up, facts = prepared
            self.facts |= facts

    def _turns(self, entries: list[Entry]) -> Iterator[Entry]:
        """Back and forth, so that a drift in the machine's speed favours none."""
        for turn in range(self.repeats):
            for entry in entries[:: (-1) ** turn]:
                if not entry.missed and (
                    turn < LEAST_LAPS or sum(lap.seconds for lap in entry.laps) < self.limit
                ):
                    yield entry
