"""The result of a run, and its form in a folder (docs/results.md)."""

import hashlib
import json
import math
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from latticebench.checks import EXIT_CODES, Check, Status, overall
from latticebench.ensemble import Ensemble
from latticebench.errors import InputError, describe
from latticebench.experiment import Metric
from latticebench.extension import resolve
from latticebench.plugins import registry

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
SUMMARY = "result.json"
PLAIN_FIELDS = ("task", "params", "seed", "backend", "kernels", "request", "timing", "environment", "notes")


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

    @property
    def status(self) -> Status:
        return overall(self.checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def figures(self) -> dict[str, "Figure"]:
        return resolve(registry().task(self.task).experiment)().draw(self)

    def summary(self) -> dict[str, Any]:
        """The contents of result.json."""
        metrics = {
            name: {key: number if math.isfinite(number) else None for key, number in metric._asdict().items()}
            for name, metric in self.metrics.items()
        }
        return {
            "format": FORMAT,
            **{name: getattr(self, name) for name in PLAIN_FIELDS},
            "status": self.status,
            "metrics": metrics,
            "checks": [asdict(check) for check in self.checks],
            "tables": list(self.tables),
            "files": self.files,
            "digests": self.digests,
        }


def digest(path: Path) -> str:
    """The same whichever line endings the file has."""
    return hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).hexdigest()


def read_table(path: Path, expected: str) -> pd.DataFrame:
    if digest(path) != expected:
        raise InputError(f"{path.name} has been cut short or edited since the run wrote it")
    return pd.read_csv(path)


def save(result: Result, folder: Path) -> None:
    """Write the tables, figures and summary, beside any arrays that the task put in the folder."""
    for name, table in result.tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    for name, arrays in result.arrays.items():
        np.savez(folder / f"{name}.npz", **arrays)
    for name, figure in result.figures().items():
        figure.savefig(folder / f"{name}.png")
    digests = {name: digest(folder / f"{name}.csv") for name in result.tables}
    summary = replace(result, files=sorted(path.name for path in folder.iterdir()), digests=digests).summary()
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
            **{name: summary[name] for name in PLAIN_FIELDS},
            metrics={
                name: Metric(
                    **{key: math.nan if number is None else number for key, number in metric.items()}
                )
                for name, metric in summary["metrics"].items()
            },
            checks=[Check(**check | {"status": Status(check["status"])}) for check in summary["checks"]],
            tables={
                name: read_table(folder / f"{name}.csv", summary["digests"][name])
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
