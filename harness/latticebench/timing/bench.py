"""`bench`: validate the backends, time them, and rank those that are right."""

import os
import shlex
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from latticebench.timing.figures import draw_scaling, figure_name
from latticebench.timing.race import Entry, Race
from latticebench.timing.remote import Remote
from latticebench.validation.running import TIMEOUTS, candidates, several, validate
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

Chosen = list[tuple[str, int, Workload]]


class Options(Common):
    repeats: int = Field(default=7, ge=3, le=1000)
    limit: float = Field(default=3.0, gt=0, le=3600)


@dataclass(frozen=True, eq=False)
class Benchmarks(Result):
    def figures(self) -> dict[str, "Figure"]:
        return draw_scaling(self.tables["speed"])


def chosen_workloads(kernels: list[str], texts: list[str]) -> Chosen:
    """Each with its kernel and number. A family's sizes come in order."""
    every: Chosen = []
    for name in kernels:
        if name not in registry().kernels:
            raise InputError(unknown("kernel", name, registry().kernels))
        with blame(f"the workloads of kernel {name!r}"):
            listed = list(enumerate(resolve(registry().kernels[name].workloads)()))
            families = [workload.family for _, workload in listed]
            every += (
                (name, *pair)
                for pair in sorted(listed, key=lambda p: (families.index(p[1].family), p[1].size))
            )
    for text in texts:
        if not any(text.lower() in workload.name.lower() for *_, workload in every):
            raise InputError(unknown("workload", text, (workload.name for *_, workload in every)))
    return [row for row in every if not texts or any(text.lower() in row[2].name.lower() for text in texts)]


def runs_on(backend: Backend, kernel: str, workload: Workload) -> bool:
    return kernel in backend.kernels and (workload.use != "device" or backend.synchronize is not None)


def standing(findings: Sequence[Any], kernel: str) -> str:
    """Why a backend's kernel gets no rank, if it gets none."""
    if not findings:
        return "not validated"
    if overall(findings) in (Status.FAIL, Status.ERROR):
        return "failed validation"
    # One that skips its work is too slow to judge, and would have the highest rate of all.
    return "" if overall(f for f in findings if f.kernel == kernel) == Status.PASS else "inconclusive"


def rows_of(kernel: str, workload: Workload, entries: list[Entry], findings: dict[str, Any]) -> pd.DataFrame:
    head = {"kernel": kernel, "workload": workload.name, "family": workload.family, "size": workload.size}
    table = pd.DataFrame([head | entry.columns() | {"unit": workload.unit} for entry in entries])
    notes = [e.missed.reason if e.missed else standing(findings.get(e.backend, ()), kernel) for e in entries]
    reference = table.per_second[table.backend == selection.REFERENCE].max()
    right = table.per_second.where([note in ("", "not validated") for note in notes])
    ranks = right.where([not note for note in notes]).rank(ascending=False, method="min")
    return table.assign(speed_up=right / reference, rank=ranks, note=notes)


def measure(
    backends: list[Backend], chosen: Chosen, options: Options, findings: dict[str, Any], bar: Progress
) -> Any:
    """The rows of `speed`, a check for each timing that went wrong, and the backends' versions."""
    tables, checks = [], []
    with ExitStack() as stack:
        timeout = max(TIMEOUTS["quick"], 10 * options.limit)
        remotes = {
            b.name: stack.enter_context(closing(Remote(b, options.thread_count, timeout))) for b in backends
        }
        race = Race(remotes, options.repeats, options.limit)
        bar.begin("Timing", len(chosen))
        for kernel, number, workload in chosen:
            entries = race.run(
                kernel, number, workload, [b.name for b in backends if runs_on(b, kernel, workload)]
            )
            tables.append(rows_of(kernel, workload, entries, findings))
            for entry in entries:
                status, detail = entry.missed or (Status.PASS, f"{len(entry.laps)} runs")
                checks.append(Check(f"timing {entry.backend}, {kernel}, {workload.name}", status, detail))
            bar.advance(1)
    return pd.concat(tables, ignore_index=True), checks, race.facts


def verdict(backend: str, findings: Sequence[Any]) -> Check:
    status = overall(findings)
    first = next((f": {f}" for f in findings if f.status == status != Status.PASS), "")
    return Check(f"validation of {backend}", status, tally(findings) + first)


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
) -> Result:
    """Time the given backends, or all that are available, beside the reference. See `tables["speed"]`.

    `workload` picks those with this text in their name. Nothing is written unless `out` names a folder.
    """
    options = parse(Options, {"seed": seed, "threads": threads, "repeats": repeats, "limit": limit})
    named = [b for b in candidates(several(backend)) if not selection.why_unavailable(b)]
    chosen = chosen_workloads(several(kernel) or list(registry().kernels), list(map(str, several(workload))))
    if not (chosen := [row for row in chosen if any(runs_on(b, row[0], row[2]) for b in named)]):
        raise InputError("none of these backends can run any of these workloads")
    request, began = uuid.uuid4().hex, time.perf_counter()  # No earlier timing stands for this one.
    if out is not None:
        with folder.writing(Path(out)):
            folder.holds(Path(out), request, overwrite)
    kernels = list(dict.fromkeys(name for name, *_ in chosen))
    named = [b for b in named if set(kernels) & set(b.kernels)]
    findings = (
        {}
        if no_validation
        else validate(named, kernel=kernels, seed=seed, threads=threads, progress=progress).checks
    )
    backends = {selection.REFERENCE: registry().backends[selection.REFERENCE]} | {b.name: b for b in named}
    with showing_progress(progress) as bar:
        speed, checks, facts = measure(list(backends.values()), chosen, options, findings, bar)
    params = {"backend": [b.name for b in named], "kernel": several(kernel), "workload": several(workload)}
    params |= {
        name: [value] for name, value in (options.model_dump() | {"threads": options.thread_count}).items()
    }
    pairs = [
        (name, value) for name, values in ({"plugin": registry().files} | params).items() for value in values
    ]
    words = [word for name, value in pairs for word in (f"--{name}", str(value))] + [
        "--no-validation"
    ] * no_validation
    result = Benchmarks(
        task="bench",
        params=params,
        seed=seed,
        backend=", ".join(backends),
        kernels={},
        request=request,
        timing={"seconds": time.perf_counter() - began},
        environment=provenance.environment([], options.thread_count) | {"backends": facts},
        metrics={},
        checks=[*(verdict(*pair) for pair in findings.items()), *checks],
        tables={"speed": speed},
        ensemble=None,
        arrays={},
        notes=["No backend was validated, so the verdict says only that they ran."] * no_validation,
        command=shlex.join(["latticebench", "bench", *words]),
        captions={figure_name(name): CAPTION.format(name) for name in kernels},
        headline={"speed": HEADLINE},
    )
    return result if out is None else stored(result, Path(out), overwrite)


def stored(result: Result, out: Path, overwrite: bool) -> Result:
    with folder.writing(out), folder.locked(out):
        folder.holds(out, result.request, overwrite)
        with folder.staged(out, result.request) as staging:
            save(result, staging)
        folder.publish(out, result.request)
    report(out)
    return Benchmarks(**vars(load(out)))
