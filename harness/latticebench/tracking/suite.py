"""Building blocks for an asv suite. Each function returns benchmarks by name, for a module's globals()."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from time import perf_counter
from typing import Any

import latticebench
from latticebench.checks import Status
from latticebench.errors import InputError
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.workloads import Workload, version_of

LAP_SECONDS = 0.03
TIMEOUT = 600  # A first call may have to compile.

Benchmarks = dict[str, Callable[[], object]]


def benchmark(
    kind: str, title: str, call: Callable[[], object], version: str, **attributes: Any
) -> Benchmarks:
    def run() -> object:
        return call()

    run.__name__ = f"{kind}_" + re.sub(r"[\W_]+", "_", title.lower(), flags=re.ASCII).strip("_")
    source = f"# {title}"
    shown = {"pretty_name": title + ": peak memory" * (kind == "peakmem"), "pretty_source": source}
    vars(run).update(shown | attributes, version=version, timeout=TIMEOUT, number=1)
    return {run.__name__: run}


def kernel_benchmark(backend: Backend, kernel: str, workload: Workload) -> Benchmarks:
    """Its clock runs slow by the amount of work in a call, so that asv records the time of one unit."""
    watches: list[Any] = []
    amount = [1.0]

    def setup() -> None:
        from latticebench.timing.stopwatch import Stopwatch

        if not watches:
            try:
                watches.append(Stopwatch(backend, kernel, workload, 1, LAP_SECONDS))
            except InputError as error:
                raise NotImplementedError(error) from error  # asv's way to skip.
            amount[0] = watches[0].lap().amount

    title = f"{backend.name}: {kernel}, {workload.name}"
    attributes = {"setup": setup, "timer": lambda: perf_counter() / amount[0]}
    short = f"{backend.name}, L = {workload.size}: {workload.family} ({kernel})"  # The site cuts off its end.
    return benchmark(
        "time", title, lambda: watches[0].lap(), workload.version, pretty_name=short, **attributes
    )


def kernel_benchmarks(names: Iterable[str] | None = None) -> Benchmarks:
    """The tracked workloads, on one thread, of these backends or of all that are available.

    The reference is there to be read, so it has only the smallest of each family.
    """
    backends = registry().backends.values() if names is None else map(selection.named_backend, names)
    found: Benchmarks = {}
    for backend in [backend for backend in backends if not selection.why_unavailable(backend)]:
        for kernel in backend.kernels.keys() & registry().kernels:
            tracked = [w for w in resolve(registry().kernels[kernel].workloads)() if w.use == "tracked"]
            for workload in tracked:
                smallest = workload.size == min(w.size for w in tracked if w.family == workload.family)
                if smallest or backend.name != selection.REFERENCE:
                    found |= kernel_benchmark(backend, kernel, workload)
    return found


def run_task(task: str, params: Mapping[str, Any]) -> None:
    result = latticebench.run(task, threads=1, **params)
    for check in result.checks:
        if check.status in (Status.FAIL, Status.ERROR):
            raise RuntimeError(f"{task} failed {check.name}: {check.detail}")


def task_benchmark(kind: str, title: str, task: str, params: Mapping[str, Any]) -> Benchmarks:
    """The `time` or `peakmem` of a whole Python call, on one thread. One that fails a check has neither."""
    call = partial(run_task, task, params)
    warm_up = cache(call)
    return benchmark(
        kind, title, call, version_of(call), **({"setup": lambda: warm_up()} if kind == "time" else {})
    )


def run_command(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "latticebench", *arguments], cwd=folder, check=True, capture_output=True
        )


def command_benchmark(title: str, arguments: str) -> Benchmarks:
    """The time of a command, from the start of its process."""
    call = partial(run_command, arguments.split())
    return benchmark("time", title, call, version_of(call))
