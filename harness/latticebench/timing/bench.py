"""`bench`: validate the backends, time them, and rank those that are right."""

import os
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from pydantic import Field

from latticebench.checks import Check, Status, overall, tally
from latticebench.errors import InputError, blame, unknown
from latticebench.parameters import Common, parse
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.progress import Progress, showing_progress
from latticebench.reports.page import report
from latticebench.results import folder, provenance
from latticebench.results.result import Result, load, save
from latticebench.spelling import as_list
from latticebench.timing.figures import draw_scaling, figure_name
from latticebench.timing.points import point_workloads
from latticebench.timing.remote import RemoteStopwatch
from latticebench.timing.turns import Timing, TurnTaker
from latticebench.validation.running import (
    TIMEOUTS,
    Finding,
    candidates,
    command_line,
    one_or_several,
    validate,
)
from latticebench.workloads import Workload

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINE = [
    "kernel",
    "workload",
    "backend",
    "per_second",
    "unit",
    "spread",
    "speed_up",
    "rank",
    "peak_bytes",
    "note",
]
CAPTION = (
    "The rate of each backend's {} kernel against the lattice's side. Bars span the middle half of the runs."
)

KernelWorkloads = list[tuple[str, Workload]]
"""Workloads, each with the name of the kernel that it is for."""
Findings = dict[str, list[Finding]]
"""For each backend that was validated, the outcome of each case."""


class BenchOptions(Common):
    """The options of `bench` that need checking."""

    repeats: int = Field(default=7, ge=3, le=1000)
    limit: float = Field(default=3.0, gt=0, le=3600)


@dataclass(frozen=True, eq=False)
class Benchmarks(Result):
    """The result of `bench`. It belongs to no task, so it draws its own figures."""

    def figures(self) -> dict[str, "Figure"]:
        return draw_scaling(self.tables["speed"])


class Measurements(NamedTuple):
    speed: pd.DataFrame
    checks: list[Check]
    """For each timing, whether it could be made."""
    environments: dict[str, Any]
    """The libraries and devices of each backend."""


def workloads_of(kernels: list[str]) -> KernelWorkloads:
    """Return the workloads that these kernels' contracts list, family by family, smallest first."""
    every: KernelWorkloads = []
    for name in kernels:
        if name not in registry().kernels:
            raise InputError(unknown("kernel", name, registry().kernels))
        with blame(f"the workloads of kernel {name!r}"):
            families: dict[str, list[Workload]] = {}
            for workload in resolve(registry().kernels[name].workloads)():
                families.setdefault(workload.family, []).append(workload)
            for family in families.values():
                every += [(name, workload) for workload in sorted(family, key=lambda member: member.size)]
    return every


def matching(workloads: KernelWorkloads, texts: list[str]) -> KernelWorkloads:
    """Keep the workloads with any of these texts in their name, or all if there are no texts."""
    names = [workload.name for _, workload in workloads]
    picked = set()
    for text in texts:
        matches = [name for name in names if text.lower() in name.lower()]
        if not matches:
            raise InputError(unknown("workload", text, names))
        picked.update(matches)
    return [(kernel, workload) for kernel, workload in workloads if workload.name in picked or not texts]


def runs_on(backend: Backend, kernel: str, workload: Workload) -> bool:
    return kernel in backend.kernels and (workload.use != "device" or backend.synchronize is not None)


def why_unranked(findings: Sequence[Finding], kernel: str) -> str:
    """Return the reason why a backend's kernel gets no rank, or nothing if it gets one."""
    if not findings:
        return "not validated"
    if overall(findings) in (Status.FAIL, Status.ERROR):
        return "failed validation"
    # One that skips its work is too slow to judge, and would have the highest rate of all.
    if overall(finding for finding in findings if finding.kernel == kernel) != Status.PASS:
        return "inconclusive"
    return ""


def speed_rows(kernel: str, workload: Workload, timings: list[Timing], findings: Findings) -> pd.DataFrame:
    """Return the rows of the table `speed` for one workload."""
    head = {"kernel": kernel, "workload": workload.name, "family": workload.family, "size": workload.size}
    table = pd.DataFrame([head | timing.columns() | {"unit": workload.unit} for timing in timings])
    notes = [
        timing.not_timed.reason
        if timing.not_timed
        else why_unranked(findings.get(timing.backend, ()), kernel)
        for timing in timings
    ]
    reference = table.per_second[table.backend == selection.REFERENCE].max()
    credible = table.per_second.where([note in ("", "not validated") for note in notes])
    ranks = credible.where([not note for note in notes]).rank(ascending=False, method="min")
    return table.assign(speed_up=credible / reference, rank=ranks, note=notes)


def measure(
    backends: list[Backend],
    workloads: KernelWorkloads,
    options: BenchOptions,
    findings: Findings,
    progress: Progress,
) -> Measurements:
    """Time each workload on every backend that can run it."""
    tables, checks = [], []
    timeout = max(TIMEOUTS["quick"], 10 * options.limit)
    with ExitStack() as stack:
        stopwatches = {
            backend.name: stack.enter_context(
                closing(RemoteStopwatch(backend, options.thread_count, timeout))
            )
            for backend in backends
        }
        turns = TurnTaker(stopwatches, options.repeats, options.limit)
        progress.begin("Timing", len(workloads))
        for kernel, workload in workloads:
            able = [backend.name for backend in backends if runs_on(backend, kernel, workload)]
            timings = turns.time(kernel, workload, able)
            tables.append(speed_rows(kernel, workload, timings, findings))
            for timing in timings:
                status, detail = timing.not_timed or (Status.PASS, f"{len(timing.laps)} runs")
                checks.append(Check(f"timing {timing.backend}, {kernel}, {workload.name}", status, detail))
            progress.advance(1)
    return Measurements(pd.concat(tables, ignore_index=True), checks, turns.environments)


def validation_check(backend: str, findings: Sequence[Finding]) -> Check:
    """Sum up a backend's validation in one check, which quotes the first of its gravest problems."""
    status = overall(findings)
    detail = tally(findings)
    gravest = [finding for finding in findings if finding.status == status]
    if gravest and status != Status.PASS:
        detail += f": {gravest[0]}"
    return Check(f"validation of {backend}", status, detail)


def bench(
    backend: str | Backend | Sequence[str | Backend] | None = None,
    *,
    kernel: str | Sequence[str] | None = None,
    workload: str | Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    repeats: int = 7,
    limit: float = 3.0,
    no_validation: bool = False,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **point: Any,
) -> Result:
    """Time the given backends, or all that are available, beside the reference. See `tables["speed"]`.

    `workload` picks those with this text in their name. Nothing is written unless `out` names a folder.
    Any options of `sample`, such as `model`, `size` and `temperature`, have those points timed instead.
    """
    options = parse(BenchOptions, {"seed": seed, "threads": threads, "repeats": repeats, "limit": limit})
    available = [
        found for found in candidates(one_or_several(backend)) if not selection.why_unavailable(found)
    ]
    if point and kernel:
        raise InputError("give either --kernel, or a model's point, which has its own kernel")
    listed = (
        point_workloads(point) if point else workloads_of(one_or_several(kernel) or list(registry().kernels))
    )
    chosen_by = {"kernel": one_or_several(kernel), "workload": one_or_several(workload)}
    chosen_by |= {
        name.replace("_", "-"): [",".join(map(str, as_list(value)))] for name, value in point.items()
    }
    return time_workloads(
        available,
        matching(listed, [str(text) for text in one_or_several(workload)]),
        options,
        chosen_by=chosen_by,
        validated=not no_validation,
        out=None if out is None else Path(out),
        overwrite=overwrite,
        progress=progress,
    )


def time_workloads(
    backends: list[Backend],
    workloads: KernelWorkloads,
    options: BenchOptions,
    *,
    chosen_by: dict[str, list[Any]],
    validated: bool,
    out: Path | None,
    overwrite: bool,
    progress: bool,
) -> Result:
    """Validate these backends, and time them beside the reference on any workloads that can be pickled.

    `chosen_by` has the values of the options that picked the workloads, for the command that repeats the run.
    """
    workloads = [pair for pair in workloads if any(runs_on(backend, *pair) for backend in backends)]
    if not workloads:
        raise InputError("none of these backends can run any of these workloads")
    began = time.perf_counter()
    request = uuid.uuid4().hex  # No earlier timing stands for this one.
    if out is not None:
        with folder.writing(out):
            folder.holds(out, request, overwrite)  # This refuses an occupied folder before the work is done.
    kernels = list(dict.fromkeys(kernel for kernel, _ in workloads))
    backends = [backend for backend in backends if not set(kernels).isdisjoint(backend.kernels)]
    findings: Findings = {}
    notes = []
    if validated:
        findings = validate(
            backends, kernel=kernels, seed=options.seed, threads=options.threads, progress=progress
        ).checks
    else:
        notes.append("No backend was validated, so the verdict says only that they ran.")
    timed = {backend.name: backend for backend in [registry().backends[selection.REFERENCE], *backends]}
    with showing_progress(progress) as bar:
        measured = measure(list(timed.values()), workloads, options, findings, bar)

    params: dict[str, list[Any]] = {
        "backend": [backend.name for backend in backends],
        **chosen_by,
        "seed": [options.seed],
        "threads": [options.thread_count],
        "repeats": [options.repeats],
        "limit": [options.limit],
    }
    command = command_line("bench", [(name, value) for name, values in params.items() for value in values])
    result = Benchmarks(
        task="bench",
        params=params,
        seed=options.seed,
        backend=", ".join(timed),
        kernels={},
        request=request,
        timing={"seconds": time.perf_counter() - began},
        environment=provenance.environment([], options.thread_count) | {"backends": measured.environments},
        metrics={},
        checks=[*(validation_check(name, own) for name, own in findings.items()), *measured.checks],
        tables={"speed": measured.speed},
        ensemble=None,
        arrays={},
        notes=notes,
        command=command if validated else f"{command} --no-validation",
        captions={figure_name(name): CAPTION.format(name) for name in kernels},
        headline={"speed": HEADLINE},
    )
    if out is None:
        return result
    with folder.writing(out):
        folder.fill(out, request, partial(save, result), overwrite)
    report(out)
    return Benchmarks(**vars(load(out)))
