"""Running conformance cases, each backend in processes of its own."""

import queue
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from latticebench.checks import Check, Status
from latticebench.conformance import judge, located
from latticebench.errors import BackendError, InputError, describe
from latticebench.execution import transport
from latticebench.execution.worker import BLAS_THREADS, Worker
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.results import provenance

MOST_PROCESSES = 8
ADVICE = "Define it in a module that can be imported, or pass isolate=False."


class CaseRun(NamedTuple):
    """One case to put to one backend, with all that decides its verdict."""

    backend: str
    kernel: str
    number: int
    """The case's place among those of its kernel."""
    level: str
    seed: int
    threads: int
    alarm: float


@dataclass(frozen=True)
class CaseOutcome:
    """What came of a `CaseRun`."""

    check: Check
    seconds: float = 0.0
    printed: str = ""
    environment: dict[str, Any] = field(default_factory=dict)
    """The backend's libraries and devices."""


def run_case(backend: Backend, run: CaseRun) -> CaseOutcome:
    """Run one case in this process."""
    case = resolve(registry().kernels[run.kernel].cases)(run.level)[run.number]
    began = time.perf_counter()
    check = judge(case, partial(selection.trial, backend, run.kernel, run.seed, run.threads, run.alarm))
    environment = {}
    if check.status == Status.PASS:
        try:
            environment = provenance.environment([backend], 1)["backends"]
        except BackendError as error:
            check = Check(check.name, Status.ERROR, located(error))
    # A case may return a class of its own, which another process could not rebuild.
    plain = Check(check.name, check.status, check.detail, check.p_value)
    return CaseOutcome(plain, time.perf_counter() - began, environment=environment)


class CaseService:
    """The service in a worker that runs one backend's cases. It keeps the backend's compiled code."""

    def __init__(self, packed: bytes) -> None:
        self.backend: Backend | None = None
        self.fault = ""
        try:
            self.backend, _ = transport.unpack(packed)
        except Exception as error:
            self.fault = f"a process of its own could not load it: {describe(error)}. {ADVICE}"

    def run(self, run: CaseRun) -> CaseOutcome:
        if self.backend is None:
            return CaseOutcome(Check("", Status.ERROR, self.fault))
        return run_case(self.backend, run)


def pack_with_contracts(backend: Backend) -> bytes:
    """Pack a backend with the contracts of its kernels, which a worker may not have either."""
    contracts = [registry().kernels[name] for name in backend.kernels]
    try:
        return transport.pack((backend, contracts), f"backend {backend.name!r}")
    except InputError as error:
        raise InputError(f"{error}. {ADVICE}") from error


def take_all(waiting: deque[CaseRun]) -> Iterator[CaseRun]:
    """Take runs from a queue until it is empty. Several threads may share one."""
    while True:
        try:
            yield waiting.popleft()
        except IndexError:
            return


def drain(worker: Worker, waiting: deque[CaseRun]) -> Iterator[tuple[CaseRun, CaseOutcome]]:
    """Have a worker run a backend's waiting cases. A crash costs one case, and a hang all that are left."""
    for run in take_all(waiting):
        reply = worker.call("run", run)
        outcome = reply.value or CaseOutcome(Check("", Status.ERROR, reply.death))
        yield run, replace(outcome, printed=reply.printed)
        if reply.hung:
            skipped = CaseOutcome(Check("", Status.INCONCLUSIVE, "not run, since an earlier case hung"))
            for later in take_all(waiting):
                yield later, skipped


def run_in_workers(
    backends: dict[str, Backend], runs: Sequence[CaseRun], cores: int, timeout: float
) -> Iterator[tuple[CaseRun, CaseOutcome]]:
    """Yield each run with its outcome, as it ends.

    A backend has one process at a time, since it may claim a whole device or compile its code in each.
    The reference, which does neither, fills the cores that are left.
    """
    if not runs:
        return
    waiting: dict[str, deque[CaseRun]] = {}
    for run in runs:
        waiting.setdefault(run.backend, deque()).append(run)
    packed = {name: pack_with_contracts(backends[name]) for name in waiting}
    most = min(cores, MOST_PROCESSES)
    turns = [name for name in waiting if name != selection.REFERENCE]
    if selection.REFERENCE in waiting:
        turns += [selection.REFERENCE] * min(most, len(waiting[selection.REFERENCE]))
    processes = min(most, len(turns))
    environment = dict.fromkeys(BLAS_THREADS, str(cores // processes))
    events: queue.SimpleQueue[tuple[CaseRun, CaseOutcome] | Future[None]] = queue.SimpleQueue()

    def take_turn(worker: Worker, name: str) -> None:
        with closing(worker):
            for pair in drain(worker, waiting[name]):
                events.put(pair)

    # If this is interrupted, the workers are closed first, and that lets the threads end.
    with ThreadPoolExecutor(processes) as threads, ExitStack() as workers:
        for name in turns:
            worker = Worker(partial(CaseService, packed[name]), environment, timeout=timeout, capture=True)
            workers.callback(worker.close)
            threads.submit(take_turn, worker, name).add_done_callback(events.put)
        unfinished = len(turns)
        while unfinished:
            event = events.get()
            if isinstance(event, Future):
                event.result()  # This raises whatever the thread did.
                unfinished -= 1
            else:
                yield event
