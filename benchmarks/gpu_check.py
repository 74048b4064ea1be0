"""Validate and time the cupy backend on a real GPU, and write a report: make gpu-check"""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from time import strftime
from typing import Any

import latticebench
from latticebench import InputError, LatticebenchError
from latticebench.checks import EXIT_CODES, Check, Status, overall
from latticebench.conformance import Case, Trial, first_fault, judge
from latticebench.ising import SAMPLE
from latticebench.ising.cases import difference, trajectory
from latticebench.ising.contract import Batch, Point, Update
from latticebench.ising.layout import Layout
from latticebench.models.ising import Ising
from latticebench.parameters import Common
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.timing.stopwatch import Lap, Stopwatch
from latticebench.workloads import Workload

HUGE_SIDE = 65_601  # Over 2^32 sites, with both seams and uneven strips.
REPEATS = 5
LAP_SECONDS = 0.2
SECONDS_A_WORKLOAD = 5


def kernel(backend: str, name: str = SAMPLE) -> Any:
    return selection.implementation(selection.named_backend(backend), name)


def huge_lattice(algorithm: str, side: int, trial: Trial) -> Check:
    """One step beside Numba, since the reference could not hold the lattice."""
    model = Ising(shape=(side, side), temperature=3.0)
    batch = Batch(Layout.choose(side, side, 1), (Point(model, model.key(0), Update.named(algorithm)),))
    try:
        trial.kernel.memory(batch, 1)
    except InputError as error:
        return Check("", Status.UNSUPPORTED, str(error))
    found, expected = (trajectory(k, batch, trial.threads, count=1) for k in (trial.kernel, trial.reference))
    return first_fault(difference(batch, found, expected), "the same bits")


def huge_checks(
    side: int = HUGE_SIDE, algorithms: Iterable[str] = ("metropolis", "wolff")
) -> Iterator[Check]:
    for algorithm in algorithms:
        case = Case(
            f"ising {algorithm}: identical to numba at L = {side}", partial(huge_lattice, algorithm, side)
        )
        yield judge(case, lambda: Trial(kernel("cupy"), kernel("numba"), 0, Common().thread_count, 0.0))


def speed(backend: Backend, name: str, workload: Workload) -> str:
    try:
        watch = Stopwatch(backend, name, workload, 1, LAP_SECONDS)
    except InputError as error:
        return f"not run: {error}"
    laps: list[Lap] = []
    while len(laps) < REPEATS and sum(lap.seconds for lap in laps) < SECONDS_A_WORKLOAD:
        laps.append(watch.lap())
    rates = [lap.amount / lap.seconds for lap in laps]
    extremes = f"{min(rates):.4g} to {max(rates):.4g}, {len(rates)} runs"
    return f"{statistics.median(rates):.4g} {workload.unit} ({extremes})"


def driver_release() -> str:
    if not shutil.which("nvidia-smi"):
        return "release unknown without nvidia-smi"
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True).stdout.partition("\n")[0]


def report(checks: list[Check], workloads: Iterable[tuple[str, Workload]]) -> Iterator[str]:
    facts = selection.named_backend("cupy").environment()
    yield f"# latticebench {latticebench.__version__} on {facts['device']}\n"
    yield f"Driver {driver_release()} ({facts['driver']}), CuPy {facts['cupy']}.\n"
    yield f"## Validation: {overall(checks)}\n\n| Check | Status | Detail |\n|---|---|---|"
    yield from (f"| {check.name} | {check.status} | {' '.join(check.detail.split())} |" for check in checks)
    if overall(checks) != Status.PASS:
        yield "\nNothing was timed, since validation did not pass."
        return
    yield "\n## Speed\n\n| Kernel | Workload | A second: median (range) |\n|---|---|---|"
    backend = selection.named_backend("cupy")
    yield from (f"| {name} | {each.name} | {speed(backend, name, each)} |" for name, each in workloads)


def main() -> int:
    checks = [*latticebench.validate("cupy", level="full", progress=True).checks["cupy"], *huge_checks()]
    kernels = registry().kernels.values()
    workloads = [
        (contract.name, workload) for contract in kernels for workload in resolve(contract.workloads)()
    ]
    path = Path("results") / strftime("gpu-check-%Y%m%d-%H%M%S.md")
    path.parent.mkdir(exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        for line in report(checks, workloads):
            print(line, flush=True)
            print(line, file=file, flush=True)
    print(f"\nThis report is in {path}.")
    return EXIT_CODES[overall(checks)]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LatticebenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
