"""What a suite found, and its form in a folder (docs/suites.md)."""

import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from latticebench.checks import EXIT_CODES, Check, Status, overall
from latticebench.errors import InputError, unknown
from latticebench.results import folder as folders
from latticebench.results.rendering import render
from latticebench.results.result import Result, load
from latticebench.results.summary import Document, FileName
from latticebench.results.tables import as_csv

SUMMARY = "suite.json"
JOBS = "jobs"
TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class JobRow:
    """The verdict of one job's own checks, on one backend."""

    job: str
    task: str
    backend: str
    status: Status
    detail: str
    seconds: float | None
    """The time that it took, less compiling, or None if the job has no result."""
    folder: FileName
    """The name of its folder under jobs/."""

    @property
    def has_result(self) -> bool:
        return self.seconds is not None


@dataclass(frozen=True)
class AgreementRow:
    """The verdict on whether one backend's result of a job agrees with the baseline backend's."""

    job: str
    backend: str
    baseline: str
    status: Status
    kind: str
    """The verdict in a word or two, such as "identical" or "within errors"."""
    detail: str


@dataclass(frozen=True)
class ClaimRow:
    """The verdict on one claim, on one backend. Its numbers are formatted for people to read."""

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
        """The exact value or, failing that, the one from an independent simulation."""
        if self.reference and not self.exact:
            return f"{self.reference} (simulated)"
        return self.exact


class Heading(Document):
    """What is known of a suite before it runs."""

    name: str
    title: str
    description: str
    request: str
    """A digest of its jobs' requests."""
    command: str
    source: str
    """The text of the suite file."""
    unavailable: dict[str, str]
    """The backends that "all" passed over, and why."""


class SuiteSummary(Heading):
    """The contents of suite.json: the fields of the `Heading`, and then the verdicts."""

    finished: bool
    status: Status
    jobs: list[JobRow]
    agreements: list[AgreementRow]
    claims: list[ClaimRow]


def as_table(kind: type, rows: list[Any]) -> pd.DataFrame:
    """Make a table of rows of one kind. It has its columns even if there are no rows."""
    records = [asdict(row) | {"status": str(row.status)} for row in rows]
    return pd.DataFrame(records, columns=[column.name for column in fields(kind)])


@dataclass(frozen=True, eq=False)
class SuiteResult:
    """A suite's verdicts on its jobs, on the agreement of its backends, and on its claims."""

    heading: Heading = field(repr=False)
    finished: bool
    """False while shards or an interrupted run have jobs left."""
    jobs: list[JobRow] = field(repr=False)
    agreements: list[AgreementRow] = field(repr=False)
    claims: list[ClaimRow] = field(repr=False)
    folder: Path | None = None
    held: dict[str, Result] = field(default_factory=dict, repr=False)
    """For a suite that has no folder, each job's result under the name that its folder would have."""

    @property
    def checks(self) -> list[Check]:
        """One check for each job, comparison and claim."""
        checks = [Check(f"{row.job} on {row.backend}", row.status, row.detail) for row in self.jobs]
        checks += [
            Check(f"{row.job}, {row.backend} against {row.baseline}", row.status, row.detail)
            for row in self.agreements
        ]
        checks += [
            Check(f"{row.job} on {row.backend}, {row.claim!r}", row.status, row.detail) for row in self.claims
        ]
        return checks

    @property
    def status(self) -> Status:
        return overall(self.checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def has_several_backends(self) -> bool:
        return any(row.backend != self.jobs[0].backend for row in self.jobs)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "jobs": as_table(JobRow, self.jobs),
            "agreements": as_table(AgreementRow, self.agreements),
            "claims": as_table(ClaimRow, self.claims),
        }

    def rows_by_job(self) -> dict[str, list[JobRow]]:
        """Return each job's rows, of which there is one for each backend."""
        groups: dict[str, list[JobRow]] = {}
        for row in self.jobs:
            groups.setdefault(row.job, []).append(row)
        return groups

    def agreement_by_run(self) -> dict[tuple[str, str], AgreementRow]:
        """Return the comparisons by job and backend. The baseline has none."""
        return {(row.job, row.backend): row for row in self.agreements}

    def result(self, job: str, backend: str | None = None) -> Result:
        """Return the result of the job with this name, on the first backend unless another is named."""
        groups = self.rows_by_job()
        if job not in groups:
            raise InputError(unknown("job", job, groups))
        rows = {row.backend: row for row in groups[job]}
        backend = backend or groups[job][0].backend
        if backend not in rows:
            raise InputError(unknown("backend", backend, rows))
        return self.result_of(rows[backend])

    def result_of(self, row: JobRow) -> Result:
        """Return the result that a row of `jobs` describes."""
        if not row.has_result:
            raise InputError(f"{row.job} has no result on {row.backend}: {row.detail}")
        if self.folder is None:
            return self.held[row.folder]
        return load(self.folder / JOBS / row.folder)

    def summary(self) -> dict[str, Any]:
        """Return the contents of suite.json."""
        return self._document().model_dump()

    def save(self, folder: Path) -> None:
        """Write suite.json."""
        folders.write(folder / SUMMARY, self._document().as_bytes())

    def save_tables(self, folder: Path) -> None:
        for name, table in self.tables.items():
            folders.write(folder / f"{name}.csv", as_csv(table))

    def _document(self) -> SuiteSummary:
        return SuiteSummary(
            **self.heading.model_dump(include=set(Heading.model_fields)),
            finished=self.finished,
            status=self.status,
            jobs=self.jobs,
            agreements=self.agreements,
            claims=self.claims,
        )

    def _repr_html_(self) -> str:
        return render(TEMPLATES / "suite_notebook.html", suite=self)


def load_suite(folder: str | os.PathLike[str]) -> SuiteResult:
    """Open what a suite left in this folder."""
    summary = SuiteSummary.read(Path(folder) / SUMMARY)
    return SuiteResult(
        summary, summary.finished, summary.jobs, summary.agreements, summary.claims, Path(folder)
    )
