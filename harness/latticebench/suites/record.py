"""What a suite found, and its form in a folder (docs/suites.md)."""

import json
import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from latticebench.checks import EXIT_CODES, Check, Status, overall
from latticebench.errors import InputError, describe, unknown
from latticebench.results import folder
from latticebench.results.result import FORMAT, Result, load
from latticebench.results.tables import as_csv

SUMMARY = "suite.json"
JOBS = "jobs"


@dataclass(frozen=True)
class JobRow:
    job: str
    task: str
    backend: str
    status: Status
    detail: str
    seconds: float | None
    """Without compiling. None if the job has no result."""
    folder: str
    """Its name under jobs/."""


@dataclass(frozen=True)
class AgreementRow:
    job: str
    backend: str
    baseline: str
    status: Status
    kind: str
    detail: str


@dataclass(frozen=True)
class ClaimRow:
    job: str
    backend: str
    claim: str
    paper: str
    ours: str
    exact: str
    reference: str
    status: Status
    detail: str

    @property
    def known(self) -> str:
        return self.exact or (self.reference and f"{self.reference} (simulated)")


@dataclass(frozen=True)
class Heading:
    name: str
    title: str
    description: str
    request: str
    command: str
    source: str
    """The text of the suite file."""
    unavailable: dict[str, str]


@dataclass(frozen=True, eq=False)
class SuiteResult:
    heading: Heading = field(repr=False)
    finished: bool
    """False while shards or an interrupted run have jobs left."""
    jobs: list[JobRow] = field(repr=False)
    agreements: list[AgreementRow] = field(repr=False)
    claims: list[ClaimRow] = field(repr=False)
    folder: Path | None = None
    held: dict[str, Any] = field(default_factory=dict, repr=False)
    """The results of a suite that has no folder."""

    @property
    def checks(self) -> list[Check]:
        """One for each job, comparison and claim."""
        return [
            *(Check(f"{r.job} on {r.backend}", r.status, r.detail) for r in self.jobs),
            *(
                Check(f"{r.job}, {r.backend} against {r.baseline}", r.status, r.detail)
                for r in self.agreements
            ),
            *(Check(f"{r.job} on {r.backend}, {r.claim!r}", r.status, r.detail) for r in self.claims),
        ]

    @property
    def status(self) -> Status:
        return overall(self.checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        kinds: list[tuple[str, type, list[Any]]] = [
            ("jobs", JobRow, self.jobs),
            ("agreements", AgreementRow, self.agreements),
            ("claims", ClaimRow, self.claims),
        ]
        return {
            name: pd.DataFrame(
                [asdict(row) | {"status": str(row.status)} for row in rows],
                columns=[f.name for f in fields(kind)],
            )
            for name, kind, rows in kinds
        }

    def result(self, job: str, backend: str | None = None) -> Result:
        """The result of the job with this name, on the first backend unless another is named."""
        if not (rows := {row.backend: row for row in self.jobs if row.job == job}):
            raise InputError(unknown("job", job, {row.job for row in self.jobs}))
        if (row := rows.get(backend or next(iter(rows)))) is None:
            raise InputError(unknown("backend", backend, rows))
        return self.result_of(row)

    def result_of(self, row: JobRow) -> Result:
        if row.seconds is None:
            raise InputError(f"{row.job} has no result on {row.backend}: {row.detail}")
        return self.held[row.folder] if self.folder is None else load(self.folder / JOBS / row.folder)

    def summary(self) -> dict[str, Any]:
        """The contents of suite.json."""
        rows = {name: list(map(asdict, getattr(self, name))) for name in ("jobs", "agreements", "claims")}
        return {
            "format": FORMAT,
            **asdict(self.heading),
            "finished": self.finished,
            "status": self.status,
            **rows,
        }

    def save(self, place: Path) -> None:
        folder.write(place / SUMMARY, json.dumps(self.summary(), indent=2).encode() + b"\n")

    def save_tables(self, place: Path) -> None:
        for name, table in self.tables.items():
            folder.write(place / f"{name}.csv", as_csv(table))

    def _repr_html_(self) -> str:
        from latticebench.reports.page import notebook_suite

        return notebook_suite(self)


def load_suite(folder: str | os.PathLike[str]) -> SuiteResult:
    """What a suite left in this folder."""
    path = Path(folder) / SUMMARY
    try:
        summary = json.loads(path.read_bytes())
        if summary["format"] != FORMAT:
            raise InputError(f"it has format {summary['format']!r}, and this release reads format {FORMAT}")
        found = TypeAdapter(SuiteResult).validate_python(
            summary | {"heading": summary, "folder": folder, "held": {}}
        )
        if any(Path(row.folder).name != row.folder or row.folder[:1] in ("", ".") for row in found.jobs):
            raise InputError("it lists folders outside its own")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path}: {describe(error).splitlines()[0]}") from error
    return found
