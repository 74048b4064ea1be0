"""The result of a run, and its form in a folder (docs/results.md)."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from latticebench.checks import EXIT_CODES, Check, Status, overall
from latticebench.errors import ContractError, InputError, describe
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.results.ensemble import Ensemble
from latticebench.results.tables import as_csv, digest, read_table, text_columns
from latticebench.statistics.metric import Metric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
SUMMARY = "result.json"
PLAIN_FIELDS = ("task", "params", "seed", "backend", "kernels", "request", "timing", "environment", "notes")
DISPLAY_FIELDS = ("command", "captions", "headline")


@dataclass(frozen=True, eq=False)
class Result:
    task: str
    params: dict[str, Any]
    seed: int
    backend: str
    kernels: dict[str, str]
    """The backend that ran each kernel."""
    request: str = field(repr=False)
    """A digest of everything that decides the outcome. Empty for data whose result was not saved."""
    timing: dict[str, float] = field(repr=False)
    environment: dict[str, Any] = field(repr=False)
    metrics: dict[str, Metric] = field(repr=False)
    checks: list[Check] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    ensemble: Ensemble | None = field(repr=False)
    arrays: dict[str, dict[str, Any]] = field(repr=False)
    notes: list[str] = field(repr=False)
    folder: Path | None = None
    files: list[str] = field(default_factory=list, repr=False)
    digests: dict[str, str] = field(default_factory=dict, repr=False)
    """Of each table's text, by which a damaged or edited one is known."""
    command: str = field(default="", repr=False)
    """The command line that repeats the run."""
    captions: dict[str, str] = field(default_factory=dict, repr=False)
    headline: dict[str, list[str]] = field(default_factory=dict, repr=False)
    """The task's own, kept so that the result can be shown where the task is not installed."""

    @property
    def status(self) -> Status:
        return overall(self.checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def figures(self) -> dict[str, "Figure"]:
        return resolve(registry().task(self.task).experiment)().draw(self)

    def _repr_html_(self) -> str:
        from latticebench.reports.page import notebook_result

        return notebook_result(self)

    def summary(self) -> dict[str, Any]:
        """The contents of result.json."""
        metrics = {
            name: {key: number if math.isfinite(number) else None for key, number in metric._asdict().items()}
            for name, metric in self.metrics.items()
        }
        return {
            "format": FORMAT,
            **{name: getattr(self, name) for name in PLAIN_FIELDS + DISPLAY_FIELDS},
            "status": self.status,
            "metrics": metrics,
            "checks": [asdict(check) for check in self.checks],
            "tables": list(self.tables),
            "text_columns": {name: text_columns(table) for name, table in self.tables.items()},
            "files": self.files,
            "digests": self.digests,
        }


def working_seconds(timing: Mapping[str, float]) -> float:
    return max(0.0, timing["seconds"] - timing.get("compile_seconds", 0.0))


def save(result: Result, folder: Path, figures: Mapping[str, "Figure"] | None = None) -> None:
    """Write the tables, figures and summary, beside any arrays that the task put in the folder.

    The figures are the task's, unless others are given.
    """
    figures = result.figures() if figures is None else figures
    for name in [*result.tables, *result.arrays, *figures]:
        if not name or re.search(r"^\.|[/\\\x00]", name):
            raise ContractError(f"{name!r} cannot be the name of a file")
    for name, table in result.tables.items():
        (folder / f"{name}.csv").write_bytes(as_csv(table))
    for name, arrays in result.arrays.items():
        np.savez(folder / f"{name}.npz", **arrays)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png")
    digests = {name: digest(folder / f"{name}.csv") for name in result.tables}
    drawn = [f"{name}.png" for name in figures]
    others = sorted(path.name for path in folder.iterdir() if path.name not in drawn)
    summary = replace(result, files=others + drawn, digests=digests).summary()
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        if summary["format"] != FORMAT:
            raise InputError(f"it has format {summary['format']!r}, and this release reads format {FORMAT}")
        if any(Path(name).name != name for name in [*summary["files"], *summary["tables"]]):
            raise InputError("it lists files outside its folder")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {folder / SUMMARY}: {describe(error)}") from error
    return summary


def load(folder: str | os.PathLike[str]) -> Result:
    """The result that a run left in this folder."""
    folder = Path(folder)
    summary = read_summary(folder)
    try:
        if missing := [name for name in summary["files"] if not (folder / name).exists()]:
            raise InputError(f"{missing[0]} is missing")
        return Result(
            **{name: summary[name] for name in PLAIN_FIELDS + DISPLAY_FIELDS},
            metrics={
                name: Metric(
                    **{key: math.nan if number is None else number for key, number in metric.items()}
                )
                for name, metric in summary["metrics"].items()
            },
            checks=[Check(**check | {"status": Status(check["status"])}) for check in summary["checks"]],
            tables={
                name: read_table(
                    folder / f"{name}.csv", summary["digests"][name], summary["text_columns"][name]
                )
                for name in summary["tables"]
            },
            ensemble=Ensemble.open(folder / Ensemble.FILE) if Ensemble.FILE in summary["files"] else None,
            arrays={
                name[:-4]: dict(np.load(folder / name)) for name in summary["files"] if name.endswith(".npz")
            },
            folder=folder,
            files=summary["files"],
            digests=summary["digests"],
        )
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            f"the result in {folder} is damaged: {describe(error)}. --overwrite runs it again."
        ) from error
