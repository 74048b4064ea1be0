"""From the results of a suite's jobs to its verdicts."""

from collections.abc import Callable
from typing import NamedTuple

from latticebench.checks import FALSE_ALARM_RATE, Status, tally
from latticebench.errors import LatticebenchError, blame
from latticebench.execution.job import Job
from latticebench.results.result import Result, working_seconds
from latticebench.suites.claims import ClaimTest, examine, format_stated
from latticebench.suites.comparison import Comparison, compare
from latticebench.suites.definition import Claim
from latticebench.suites.plan import Group, job_folder_name
from latticebench.suites.record import AgreementRow, ClaimRow, JobRow

Fetch = Callable[[Job], Result | None]
"""A function that returns a job's result, or None if it has yet to run, or raises what stopped it."""


def job_row(name: str, job: Job, outcome: Result | LatticebenchError | None) -> JobRow:
    """Describe how a job ended: with a result, with an error, or not yet."""
    seconds = None
    if outcome is None:
        status = Status.INCONCLUSIVE
        detail = "it has not finished"
    elif isinstance(outcome, LatticebenchError):
        status = Status.ERROR
        detail = str(outcome)
    else:
        status = outcome.status
        detail = f"checks: {tally(outcome.checks)}"
        seconds = working_seconds(outcome.timing)
        cause = next((check for check in outcome.checks if check.status == status), None)
        if status != Status.PASS and cause is not None:
            detail += f"; {cause.name}: {cause.detail}"
    return JobRow(name, job.task, job.backend.name, status, detail, seconds, job_folder_name(job))


class PendingClaim(NamedTuple):
    """A claim that has been tested on one backend, and awaits the suite's threshold."""

    job: str
    backend: str
    claim: Claim
    test: ClaimTest

    def row(self, threshold: float) -> ClaimRow:
        status, detail = self.test.verdict(threshold)
        return ClaimRow(
            job=self.job,
            backend=self.backend,
            claim=self.claim.text,
            paper=format_stated(self.claim.paper, self.claim.paper_error),
            ours=self.test.ours,
            exact=format_stated(self.claim.exact),
            reference=format_stated(self.claim.reference, self.claim.reference_error),
            status=status,
            detail=detail,
        )


class PendingAgreement(NamedTuple):
    """A comparison of two backends that awaits the suite's threshold."""

    job: str
    backend: str
    baseline: str
    comparison: Comparison
    conclusive: bool
    """Whether neither run had an inconclusive check."""

    def row(self, threshold: float) -> AgreementRow:
        status, kind, detail = self.comparison.verdict(threshold)
        if status == Status.FAIL and not (self.comparison.broke_exact_rule or self.conclusive):
            status = Status.INCONCLUSIVE
            detail += ", but one of the runs is inconclusive"
        return AgreementRow(self.job, self.backend, self.baseline, status, kind, detail)


def agreement(
    name: str, job: Job, result: Result, baseline_job: Job, baseline: Result
) -> PendingAgreement | AgreementRow:
    """Compare a job's result with the baseline's. If no comparison can be made, the row is final at once."""
    names = name, result.backend, baseline.backend
    if result.kernels == baseline.kernels:
        detail = "both ran the reference's kernels" if result.kernels else "the task uses no kernel"
        return AgreementRow(*names, Status.UNSUPPORTED, "same code", detail)
    suppliers = [*job.suppliers.values(), *baseline_job.suppliers.values()]
    same_stream = all(backend.follows_stream for backend in suppliers)
    try:
        with blame(f"comparing the results of task {job.task!r}"):
            comparison = compare(result, baseline, job.experiment.agreement(job.params, same_stream))
    except LatticebenchError as error:
        return AgreementRow(*names, Status.ERROR, "not compared", str(error))
    conclusive = all(check.status != Status.INCONCLUSIVE for check in [*result.checks, *baseline.checks])
    return PendingAgreement(*names, comparison, conclusive)


class Verdicts:
    """Collects a suite's verdicts, one group at a time, so that only that group's results are in memory.

    All tests within errors share one false-alarm rate, so none is judged until `rows` has counted them.
    """

    def __init__(self) -> None:
        self._jobs: list[JobRow] = []
        self._agreements: list[PendingAgreement | AgreementRow] = []
        self._claims: list[PendingClaim] = []

    def add(self, group: Group, fetch: Fetch) -> None:
        """Test a group's claims on each backend, and compare each with the first that has a result."""
        finished: list[tuple[Job, Result]] = []
        for job in group.jobs:
            outcome: Result | LatticebenchError | None
            try:
                outcome = fetch(job)
            except LatticebenchError as error:
                outcome = error
            self._jobs.append(job_row(group.name, job, outcome))
            if isinstance(outcome, Result):
                finished.append((job, outcome))
            for claim in group.claims:
                if isinstance(outcome, Result):
                    test = examine(claim, outcome)
                else:
                    test = ClaimTest(status=Status.INCONCLUSIVE, details=["the job has no result"])
                self._claims.append(PendingClaim(group.name, job.backend.name, claim, test))
        for job, result in finished[1:]:
            self._agreements.append(agreement(group.name, job, result, *finished[0]))

    def rows(self) -> tuple[list[JobRow], list[AgreementRow], list[ClaimRow]]:
        """Judge everything that was added, and return the rows of the suite's three tables."""
        pending = [item for item in self._agreements if isinstance(item, PendingAgreement)]
        tests = sum(item.comparison.deviations.tests for item in pending)
        tests += sum(item.test.deviations.tests for item in self._claims)
        threshold = FALSE_ALARM_RATE / max(1, tests)
        agreements = [
            item.row(threshold) if isinstance(item, PendingAgreement) else item for item in self._agreements
        ]
        return self._jobs, agreements, [item.row(threshold) for item in self._claims]
