"""Running conformance cases, each backend in processes of its own."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from latticebench.checks import Check, Status
from latticebench.conformance import judge, located
from latticebench.errors import BackendError, InputError, describe
from latticebench.execution.isolation import Worker
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, Kernel, resolve
from latticebench.plugins.registry import registry
from latticebench.results import provenance

MOST_PROCESSES = 8
POLL_SECONDS = 0.005
IN_THIS_PROCESS = "Define it in a module that can be imported, or pass isolate=False."


@dataclass(frozen=True)
class Settings:
    level: str
    seed: int
    threads: int
    alarm: float


class Job(NamedTuple):
    backend: Backend
    kernel: Kernel
    number: int
    """The case's place among those of its kernel."""
    settings: Settings


@dataclass(frozen=True)
class Done:
    check: Check
    seconds: float = 0.0
    printed: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    """The backend's libraries and devices."""


def perform(job: Job) -> Done:
    backend, kernel, number, settings = job
    case, began = resolve(kernel.cases)(settings.level)[number], time.perf_counter()
    check = judge(
        case, partial(selection.trial, backend, kernel.name, settings.seed, settings.threads, settings.alarm)
    )
    try:
        facts = provenance.environment([backend], 1)["backends"] if check.status == Status.PASS else {}
    except BackendError as error:
        facts, check = {}, Check(check.name, Status.ERROR, located(error))
    # A case may return a class of its own, which another process could not rebuild.
    plain = Check(check.name, check.status, check.detail, check.p_value)
    return Done(plain, time.perf_counter() - began, facts=facts)


def parcel(item: Backend | Kernel) -> str | bytes:
    """A name, where another process can find the object by it, and otherwise the object itself."""
    if any(item is loaded for loaded in registry().loaded):
        return item.name
    try:
        return cloudpickle.dumps(item)
    except Exception as error:
        reason = f"{item.name!r} cannot be sent to a process of its own: {describe(error)}."
        raise InputError(f"{reason} {IN_THIS_PROCESS}") from error


ARRIVED: dict[bytes, Any] = {}


def opened(sent: str | bytes, known: dict[str, Any]) -> Any:
    if isinstance(sent, str):
        return known[sent]
    if sent not in ARRIVED:
        ARRIVED[sent] = cloudpickle.loads(sent)
        known[ARRIVED[sent].name] = ARRIVED[sent]
    return ARRIVED[sent]


def perform_sent(files: list[Path], backend: str | bytes, kernel: str | bytes, *rest: Any) -> Done:
    """The other process's side of `in_workers`."""
    found = registry()
    for path in files:
        found.add_file(path)
    try:
        job = Job(opened(backend, found.backends), opened(kernel, found.kernels), *rest)
    except Exception as error:
        reason = f"a process of its own could not load it: {describe(error)}."
        return Done(Check("", Status.ERROR, f"{reason} {IN_THIS_PROCESS}"))
    return perform(job)


def in_workers(jobs: Sequence[Job], cores: int, timeout: float) -> Iterator[tuple[int, Done]]:
    """Each job's number and outcome, as it ends.

    A backend has one process at a time, since it may claim a whole device or compile its code in each.
    The reference, which does neither, fills the cores that are left.
    """
    items = {id(item): item for job in jobs for item in job[:2]}
    parcels = {key: parcel(item) for key, item in items.items()}
    waiting: dict[str, deque[int]] = {}
    for n, job in sorted(enumerate(jobs), key=lambda pair: pair[1].backend.name == selection.REFERENCE):
        waiting.setdefault(job.backend.name, deque()).append(n)
    lanes = min(cores, MOST_PROCESSES, len(jobs if selection.REFERENCE in waiting else waiting))
    running: dict[Worker, int] = {}

    def start(worker: Worker, name: str) -> None:
        running[worker] = waiting[name].popleft()
        backend, kernel, *rest = jobs[running[worker]]
        worker.start(
            partial(perform_sent, registry().files, parcels[id(backend)], parcels[id(kernel)], *rest)
        )

    try:
        while running or any(waiting.values()):
            for name, queue in waiting.items():
                while queue and len(running) < lanes:
                    if name != selection.REFERENCE and any(
                        jobs[n].backend.name == name for n in running.values()
                    ):
                        break
                    start(Worker(timeout, cores // lanes), name)
            time.sleep(POLL_SECONDS)
            for worker, n in list(running.items()):
                if (reply := worker.reply()) is None:
                    continue
                done, name = reply.value or Done(Check("", Status.ERROR, reply.death)), jobs[n].backend.name
                yield n, replace(done, printed=reply.printed)
                while reply.hung and waiting[name]:
                    skipped = Check("", Status.INCONCLUSIVE, "not run, since an earlier case hung")
                    yield waiting[name].popleft(), Done(skipped)
                if waiting[name] and not reply.death:
                    start(worker, name)
                else:
                    del running[worker]
                    worker.close()
    finally:
        for worker in running:
            worker.close()
