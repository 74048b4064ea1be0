"""A backend's stopwatch, in a process of its own."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from latticebench.checks import Status
from latticebench.conformance import located
from latticebench.errors import InputError
from latticebench.execution.isolation import Worker
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.results import provenance
from latticebench.timing.stopwatch import Lap, Stopwatch, peak_memory
from latticebench.validation.dispatch import opened, parcel

LAP_SECONDS = 0.1
POLL_SECONDS = 0.02

current: list[Stopwatch] = []


class Missed(NamedTuple):
    """Why there is no timing."""

    status: Status
    reason: str


def prepare(files: list[Path], backend: Any, kernel: Any, number: int, threads: int) -> tuple[float, Any]:
    """Holding the process to its cores also holds the libraries that take no thread count."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))[:threads]
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)
    found = registry()
    for path in files:
        found.add_file(path)
    backend, kernel = opened(backend, found.backends), opened(kernel, found.kernels)
    current.clear()
    current.append(Stopwatch(backend, kernel.name, resolve(kernel.workloads)()[number], threads, LAP_SECONDS))
    return current[0].warm_up, provenance.environment([backend], threads)["backends"]


def lap() -> Lap:
    return current[0].lap()


def finish() -> int:
    """The memory of the workload prepared afresh, now that nothing is left to compile."""
    again = current.pop().prepare
    return peak_memory(lambda: again()(1))


def guarded(call: Callable[[], object]) -> object:
    try:
        return call()
    except InputError as error:
        return Missed(Status.UNSUPPORTED, str(error))
    except Exception as error:
        return Missed(Status.ERROR, located(error))


class Remote:
    """Each method waits for its answer, or returns `Missed`. A process that dies is replaced."""

    def __init__(self, backend: Backend, threads: int, timeout: float) -> None:
        self.sent, self.threads, self.timeout = parcel(backend), threads, timeout
        self.worker: Worker | None = None

    def ask(self, call: Callable[[], object]) -> Any:
        self.worker = self.worker or Worker(self.timeout, self.threads)
        self.worker.start(partial(guarded, call))
        while (reply := self.worker.reply()) is None:
            time.sleep(POLL_SECONDS)
        if not reply.death:
            return reply.value
        self.close()
        return Missed(Status.INCONCLUSIVE if reply.hung else Status.ERROR, reply.death)

    def prepare(self, kernel: str, number: int) -> Any:
        contract = parcel(registry().kernels[kernel])
        return self.ask(partial(prepare, registry().files, self.sent, contract, number, self.threads))

    def close(self) -> None:
        if self.worker:
            self.worker.close()
        self.worker = None
