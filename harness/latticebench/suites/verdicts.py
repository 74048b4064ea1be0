"""From the results of a suite's jobs to its verdicts."""

from collections.abc import Callable
from functools import partial
from typing import Any

from latticebench.checks import FALSE_ALARM_RATE, Status, tally
from latticebench.errors import LatticebenchError, blame
from latticebench.execution.job import Job
from latticebench.results.result import Result, working_seconds
from latticebench.suites import claims
from latticebench.suites.comparison import Comparison, compare
from latticebench.suites.definition import Claim
from latticebench.suites.plan import Group, home
from latticebench.suites.record import AgreementRow, ClaimRow, JobRow

Fetch = Callable[[Job], Result | None]
"""A job's result, or None if it has yet to run. Raises the error that stopped it."""


def job_row(name: str, job: Job, found: Result | LatticebenchError | None) -> JobRow:
    row = partial(JobRow, name, job.task, job.backend.name, folder=home(job))
    if found is None:
        return row(Status.INCONCLUSIVE, "it has not finished", None)
    if isinstance(found, LatticebenchError):
        return row(Status.ERROR, str(found), None)
    detail = f"checks: {tally(found.checks)}"
    if found.status != Status.PASS:
        detail += next((f"; {c.name}: {c.detail}" for c in found.checks if c.status == found.status), "")
    return row(found.status, detail, working_seconds(found.timing))


def agreement_row(row: Any, found: Comparison, settled: bool, alarm: float) -> AgreementRow:
    status, kind, detail = found.verdict(alarm)
    if status == Status.FAIL and not (found.certain or settled):
        status, detail = Status.INCONCLUSIVE, f"{detail}, but one of the runs is inconclusive"
    return row(status, kind, detail)


def claim_row(name: str, backend: str, claim: Claim, finding: claims.Finding, alarm: float) -> ClaimRow:
    paper, exact = claims.stated(claim.paper, claim.paper_error), claims.stated(claim.exact)
    reference = claims.stated(claim.reference, claim.reference_error)
    return ClaimRow(name, backend, claim.text, paper, finding.ours, exact, reference, *finding.verdict(alarm))


class Verdicts:
    """Takes one group at a time, so that only its results are in memory."""

    def __init__(self) -> None:
        self.jobs: list[JobRow] = []
        self.tests = 0
        self._agreements: list[Callable[[float], AgreementRow]] = []
        self._claims: list[Callable[[float], ClaimRow]] = []

    def add(self, group: Group, fetch: Fetch) -> None:
        done: list[tuple[Job, Result]] = []
        for job in group.jobs:
            found: Result | LatticebenchError | None
            try:
                found = fetch(job)
            except LatticebenchError as error:
                found = error
            self.jobs.append(job_row(group.name, job, found))
            if isinstance(found, Result):
                done.append((job, found))
            for claim in group.claims:
                finding = claims.Finding(status=Status.INCONCLUSIVE, details=["the job has no result"])
                finding = claims.examine(claim, found) if isinstance(found, Result) else finding
                self.tests += finding.evidence.tests
                self._claims.append(partial(claim_row, group.name, job.backend.name, claim, finding))
        for job, result in done[1:]:
            self._compare(group.name, job, result, *done[0])

    def _compare(self, name: str, job: Job, result: Result, other: Job, baseline: Result) -> None:
        row = partial(AgreementRow, name, result.backend, baseline.backend)
        if result.kernels == baseline.kernels:
            detail = "both ran the reference's kernels" if result.kernels else "the task uses no kernel"
            self._agreements.append(lambda _: row(Status.UNSUPPORTED, "same code", detail))
            return
        same_stream = all(b.follows_stream for b in [*job.suppliers.values(), *other.suppliers.values()])
        try:
            with blame(f"comparing the results of task {job.task!r}"):
                found = compare(result, baseline, job.experiment.agreement(job.params, same_stream))
        except LatticebenchError as error:
            detail = str(error)
            self._agreements.append(lambda _: row(Status.ERROR, "not compared", detail))
            return
        self.tests += found.evidence.tests
        settled = all(c.status != Status.INCONCLUSIVE for c in [*result.checks, *baseline.checks])
        self._agreements.append(partial(agreement_row, row, found, settled))

    def rows(self) -> tuple[list[JobRow], list[AgreementRow], list[ClaimRow]]:
        alarm = FALSE_ALARM_RATE / max(1, self.tests)
        return self.jobs, [row(alarm) for row in self._agreements], [row(alarm) for row in self._claims]
