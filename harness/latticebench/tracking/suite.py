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
    """Make a function that asv takes for a benchmark of this kind, `time` or `peakmem`."""

    def run() -> object:
        return call()

    run.__name__ = f"{kind}_" + re.sub(r"[\W_]+", "_", title.lower(), flags=re.ASCII).strip("_")
    pretty_name = f"{title}: peak memory" if kind == "peakmem" else title
    shown = {"pretty_name": pretty_name, "pretty_source": f"# {title}"}
    vars(run).update(shown | attributes, version=version, timeout=TIMEOUT, number=1)
    return {run.__name__: run}


class KernelTimer:
    """A kernel's benchmark. Its clock runs slow by the work in a call, so asv records one unit's time."""

    def __init__(self, backend: Backend, kernel: str, workload: Workload) -> None:
        self.arguments = backend, kernel, workload
        self.stopwatch: Any = None
        self.amount = 1.0

    def setup(self) -> None:
        from latticebench.timing.stopwatch import Stopwatch

        if self.stopwatch is None:
            try:
                self.stopwatch = Stopwatch(*self.arguments, 1, LAP_SECONDS)
            except InputError as error:
                raise NotImplementedError(error) from error  # asv's way to skip.
            self.amount = self.stopwatch.lap().amount

    def lap(self) -> object:
        return self.stopwatch.lap()

    def clock(self) -> float:
        return perf_counter() / self.amount


def kernel_benchmark(backend: Backend, kernel: str, workload: Workload) -> Benchmarks:
    """Return the benchmark of one workload on one backend."""
    timer = KernelTimer(backend, kernel, workload)
    title = f"{backend.name}: {kernel}, {workload.name}"
    short = f"{backend.name}, L = {workload.size}: {workload.family} ({kernel})"  # The site cuts off its end.
    return benchmark(
        "time", title, timer.lap, workload.version, pretty_name=short, setup=timer.setup, timer=timer.clock
    )


def kernel_benchmarks(names: Iterable[str] | None = None) -> Benchmarks:
    """Return benchmarks of the tracked workloads, on one thread, for these backends or all available ones.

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
    """Return a benchmark of the `time` or `peakmem` of a task, on one thread. It fails if a check does."""
    call = partial(run_task, task, params)
    if kind != "time":
        return benchmark(kind, title, call, version_of(call))
    warm_up = cache(call)
    return benchmark(kind, title, call, version_of(call), setup=lambda: warm_up())


def run_command(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "latticebench", *arguments], cwd=folder, check=True, capture_output=True
        )


def command_benchmark(title: str, arguments: str) -> Benchmarks:
    """Return a benchmark of the time of a command, from the start of its process."""
    call = partial(run_command, arguments.split())
    return benchmark("time", title, call, version_of(call))
