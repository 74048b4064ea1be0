"""A backend's stopwatch, in a process of its own."""

import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from latticebench.checks import Status
from latticebench.conformance import located
from latticebench.errors import InputError
from latticebench.execution import transport
from latticebench.execution.worker import BLAS_THREADS, Worker
from latticebench.plugins.records import Backend
from latticebench.results import provenance
from latticebench.timing.stopwatch import Lap, Stopwatch, peak_memory
from latticebench.validation.dispatch import pack_with_contracts
from latticebench.workloads import Workload

LAP_SECONDS = 0.1


class NotTimed(NamedTuple):
    """The reason why a workload has no timing on a backend."""

    status: Status
    reason: str


def hold_to_cores(count: int) -> None:
    """Keep this process on so many cores, which also holds the libraries that take no thread count."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))[:count]
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)


class StopwatchService:
    """The service in a worker that times one backend, on one workload after another."""

    def __init__(self, packed_backend: bytes, threads: int) -> None:
        hold_to_cores(threads)
        self.backend, _ = transport.unpack(packed_backend)
        self.threads = threads
        self.stopwatch: Stopwatch | None = None

    def attempt(self, step: str, *arguments: object) -> object:
        """Call one of the methods below, and return a `NotTimed` in place of any exception."""
        try:
            return getattr(self, step)(*arguments)
        except InputError as error:
            return NotTimed(Status.UNSUPPORTED, str(error))
        except Exception as error:
            return NotTimed(Status.ERROR, located(error))

    def prepare(self, kernel: str, packed_workload: bytes) -> tuple[float, dict[str, Any]]:
        self.stopwatch = None  # Free the last workload's arrays before making the next one's.
        workload = transport.unpack(packed_workload)
        self.stopwatch = Stopwatch(self.backend, kernel, workload, self.threads, LAP_SECONDS)
        return self.stopwatch.warm_up, provenance.environment([self.backend], self.threads)["backends"]

    def lap(self) -> Lap:
        assert self.stopwatch is not None
        return self.stopwatch.lap()

    def finish(self) -> int:
        assert self.stopwatch is not None
        prepare = self.stopwatch.prepare
        self.stopwatch = None
        return peak_memory(lambda: prepare()(1))


class RemoteStopwatch:
    """The caller's side of a `StopwatchService`. A process that dies is replaced for the next workload."""

    def __init__(self, backend: Backend, threads: int, timeout: float) -> None:
        service = partial(StopwatchService, pack_with_contracts(backend), threads)
        environment = dict.fromkeys(BLAS_THREADS, str(threads))
        self.worker = Worker(service, environment, timeout=timeout, capture=True)

    def prepare(self, kernel: str, workload: Workload) -> tuple[float, dict[str, Any]] | NotTimed:
        """Get a workload ready. Return the seconds that it took, and the backend's libraries and devices."""
        try:
            packed = transport.pack(workload, "the workload")
        except InputError as error:
            return NotTimed(Status.ERROR, str(error))
        return self._attempt("prepare", kernel, packed)

    def lap(self) -> Lap | NotTimed:
        """Time one call of the workload."""
        return self._attempt("lap")

    def finish(self) -> int | NotTimed:
        """Return the peak memory of the workload, prepared afresh now that nothing is left to compile."""
        return self._attempt("finish")

    def close(self) -> None:
        self.worker.close()

    def _attempt(self, step: str, *arguments: object) -> Any:
        reply = self.worker.call("attempt", step, *arguments)
        if reply.death:
            return NotTimed(Status.INCONCLUSIVE if reply.hung else Status.ERROR, reply.death)
        return reply.value
