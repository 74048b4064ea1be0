"""The result of a run, and its form in a folder (docs/results.md)."""

import base64
import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pydantic import ValidationError

from latticebench.checks import EXIT_CODES, Check, Status, overall
from latticebench.errors import ContractError, InputError, blame, describe
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.results.ensemble import Ensemble
from latticebench.results.rendering import TEMPLATES, Picture, Section, render
from latticebench.results.summary import SUMMARY as SUMMARY
from latticebench.results.summary import Summary, first_mistake
from latticebench.results.tables import ROWS_SHOWN, as_csv, digest, excerpts, read_table, text_columns
from latticebench.statistics.metric import Metric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTEBOOK_ROWS = 15


@dataclass(frozen=True, eq=False)
class Result:
    """What a run found, and how it was made."""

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
    """The digest of each table's file, which reveals one that is damaged or edited."""
    command: str = field(default="", repr=False)
    """The command line that repeats the run."""
    captions: dict[str, str] = field(default_factory=dict, repr=False)
    """A sentence on each figure. It is kept here so that a result can be shown without its task."""
    headline: dict[str, list[str]] = field(default_factory=dict, repr=False)
    """The tables that the terminal and reports show, each with the columns to show."""

    @property
    def status(self) -> Status:
        return overall(self.checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def figures(self) -> dict[str, "Figure"]:
        """Have the task draw its figures."""
        return resolve(registry().task(self.task).experiment)().draw(self)

    def summary(self) -> dict[str, Any]:
        """Return the contents of result.json."""
        return summarize(self).model_dump()

    def _repr_html_(self) -> str:
        return render(TEMPLATES / "notebook.html", section=section(self, self.task, NOTEBOOK_ROWS))


SUMMARIZED_AS_THEY_ARE = [
    own.name for own in fields(Result) if own.name in Summary.model_fields and own.name != "tables"
]
"""The fields that a result and its summary both have. Of the tables, the summary has only the names."""


def summarize(result: Result) -> Summary:
    try:
        return Summary(
            **{name: getattr(result, name) for name in SUMMARIZED_AS_THEY_ARE},
            status=result.status,
            tables=list(result.tables),
            text_columns={name: text_columns(table) for name, table in result.tables.items()},
        )
    except ValidationError as failure:
        raise ContractError(f"the result cannot be recorded: {first_mistake(failure)}") from failure


def working_seconds(timing: Mapping[str, float]) -> float:
    """Return the time that a run took, less the time that it spent compiling."""
    return max(0.0, timing["seconds"] - timing.get("compile_seconds", 0.0))


def images(result: Result) -> Iterator[tuple[str, bytes]]:
    """Yield each figure's name and PNG: from the result's folder if it has one, and else newly drawn."""
    if result.folder is not None:
        for name in result.files:
            if name.endswith(".png"):
                yield name.removesuffix(".png"), (result.folder / name).read_bytes()
        return
    with blame(f"task {result.task!r}"):
        for name, figure in result.figures().items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png")
            yield name, buffer.getvalue()


def section(result: Result, name: str, most_rows: int = ROWS_SHOWN) -> Section:
    """Gather what a page shows of a result."""
    figures = [
        Picture(title, result.captions.get(title, ""), base64.b64encode(png).decode())
        for title, png in images(result)
    ]
    return Section(name, summarize(result), figures, excerpts(result.tables, result.headline, most_rows))


def save(result: Result, folder: Path, figures: Mapping[str, "Figure"] | None = None) -> None:
    """Write the tables, figures and summary, beside any arrays that the task put in the folder.

    The figures are the task's, unless others are given.
    """
    if figures is None:
        figures = result.figures()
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
    # The figures are listed in the task's order, which reports follow.
    drawn = [f"{name}.png" for name in figures]
    others = sorted(path.name for path in folder.iterdir() if path.name not in drawn)
    summary = summarize(replace(result, files=others + drawn, digests=digests))
    (folder / SUMMARY).write_bytes(summary.as_bytes())


def read_summary(folder: Path) -> dict[str, Any]:
    """Read and validate a folder's result.json, and return its fields by name."""
    return dict(Summary.read(folder / SUMMARY))


def load(folder: str | os.PathLike[str]) -> Result:
    """Open the result that a run left in this folder."""
    folder = Path(folder)
    summary = Summary.read(folder / SUMMARY)
    try:
        missing = [name for name in summary.files if not (folder / name).exists()]
        if missing:
            raise InputError(f"{missing[0]} is missing")
        tables = {
            name: read_table(folder / f"{name}.csv", summary.digests[name], summary.text_columns[name])
            for name in summary.tables
        }
        arrays = {
            name.removesuffix(".npz"): dict(np.load(folder / name))
            for name in summary.files
            if name.endswith(".npz")
        }
        ensemble = Ensemble.open(folder / Ensemble.FILE) if Ensemble.FILE in summary.files else None
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            f"the result in {folder} is damaged: {describe(error)}. --overwrite runs it again."
        ) from error
    return Result(
        **{name: getattr(summary, name) for name in SUMMARIZED_AS_THEY_ARE},
        tables=tables,
        ensemble=ensemble,
        arrays=arrays,
        folder=folder,
    )
