"""Testing a suite's claims against a job's result."""

import math
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from latticebench.checks import Status, overall, tally
from latticebench.errors import InputError, unknown
from latticebench.results.result import Result
from latticebench.statistics.metric import with_error
from latticebench.suites.definition import Claim
from latticebench.suites.outputs import NEGLIGIBLE, Evidence, Output, chance, outputs, scores

VALUES_LISTED = 4


@dataclass
class Finding:
    ours: str = "-"
    status: Status = Status.PASS
    details: list[str] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)

    def require(self, holds: Any, demand: str) -> None:
        if np.all(holds):
            self.details.append(demand)
        else:
            self.status = Status.FAIL
            self.details.append(f"not {demand}")

    def verdict(self, alarm: float) -> tuple[Status, str]:
        tests, score, worst = self.evidence
        apart = [f"{'at most ' * (tests > 1)}{score:.1f} errors from {worst}"] * bool(tests)
        return Status.FAIL if tests and chance(score) < alarm else self.status, "; ".join(
            self.details + apart
        )


def stated(value: float | str | None, error: float = 0.0) -> str:
    if isinstance(value, float):
        return with_error(value, error) if error else f"{value:.7g}"
    return value or ""


def select(claim: Claim, result: Result) -> Output:
    found = outputs(result)
    if claim.metric is not None and claim.metric not in result.metrics:
        raise InputError(unknown("metric", claim.metric, result.metrics or ["(this run has none)"]))
    if claim.array is not None and claim.array not in found:
        raise InputError(
            unknown("array", claim.array, [n for n in found if n.split(".")[0] in result.arrays])
        )
    if claim.table is None:
        output = found[claim.metric or claim.array or ""]
        return output._replace(values=output.values.ravel())
    if claim.table not in result.tables:
        raise InputError(unknown("table", claim.table, result.tables))
    table = result.tables[claim.table]
    for column in [claim.column, *claim.where]:
        if column not in table:
            raise InputError(unknown("column", column, table))
    rows = np.ones(len(table), bool)
    for column, wanted in claim.where.items():
        for value in (listed := wanted if isinstance(wanted, list) else [wanted]):
            if not matches(table[column], value).any():
                raise InputError(f"no row of {claim.table} has {column} = {value!r}")
        rows &= np.any([matches(table[column], value) for value in listed], axis=0)
    values, errors, _ = found[f"{claim.table}.{claim.column}"]
    return Output(values[rows], None if errors is None else errors[rows])


def matches(column: Any, value: Any) -> Any:
    if column.dtype.kind == "f" and isinstance(value, int | float):
        return np.isclose(column, value, rtol=NEGLIGIBLE, atol=0)
    return np.array([cell == value for cell in column.tolist()], bool)


def shown(output: Output) -> str:
    values = output.values
    errors = np.zeros(len(values)) if output.errors is None else output.errors

    def one(n: Any) -> str:
        if not output.numeric:
            return str(values[n]).lower() if values.dtype == bool else str(values[n])
        return with_error(values[n], errors[n]) if errors[n] > 0 else f"{values[n]:.6g}"

    if output.numeric and len(values) > VALUES_LISTED:
        return " to ".join(dict.fromkeys([one(values.argmin()), one(values.argmax())]))
    texts = [one(n) for n in range(len(values))]
    return ", ".join(texts if output.numeric else dict.fromkeys(texts))


def on_checks(pattern: str, result: Result) -> Finding:
    checks = [check for check in result.checks if fnmatchcase(check.name, pattern)]
    if not checks:
        raise InputError(unknown("check", pattern, [check.name for check in result.checks][:50]))
    status = overall(checks)
    example = next((check for check in checks if check.status == status), checks[0])
    named = f"{example.name}: " * (len(checks) > 1)
    return Finding(f"checks: {tally(checks)}", status, [named + example.detail])


def on_values(claim: Claim, output: Output) -> Finding:
    values = output.values
    if not len(values):
        raise InputError("no row meets all of `where`")
    if output.numeric and not np.isfinite(values).all():
        return Finding(status=Status.INCONCLUSIVE, details=["the run gives no number here"])
    finding = Finding(shown(output))
    if claim.equals is not None:
        wanted = str(claim.equals).lower() if isinstance(claim.equals, bool) else claim.equals
        finding.require([value == claim.equals for value in values.tolist()], f"equal to {wanted}")
    if not output.numeric and (claim.targets or claim.rising or {claim.at_least, claim.at_most} != {None}):
        raise InputError("these values are not numbers, so only `equals` can test them")
    if claim.at_least is not None:
        finding.require(values >= claim.at_least, f"at least {claim.at_least:g}")
    if claim.at_most is not None:
        finding.require(values <= claim.at_most, f"at most {claim.at_most:g}")
    if claim.rising:
        finding.require(len(values) > 1 and np.all(values[1:] > values[:-1]), "rising")
    for number, (name, (target, error)) in enumerate(claim.targets.items()):
        if claim.tolerance is not None and not number:
            finding.require(
                np.abs(values - target) <= claim.tolerance, f"within {claim.tolerance:g} of {name}"
            )
            continue
        own = np.zeros(len(values)) if output.errors is None else np.nan_to_num(output.errors)
        found = scores(values, target, np.hypot(own, error))
        if claim.tolerance is None and np.isnan(found).any():
            finding.require(
                [math.isclose(value, target, rel_tol=NEGLIGIBLE) for value in values[np.isnan(found)]],
                f"equal to {name} (there is no error, and no tolerance)",
            )
        finding.evidence = finding.evidence.including(found, name)
    return finding


def examine(claim: Claim, result: Result) -> Finding:
    try:
        return (
            on_values(claim, select(claim, result)) if claim.check is None else on_checks(claim.check, result)
        )
    except InputError as error:
        # A run without a verdict of its own may rightly lack the number.
        status = Status.INCONCLUSIVE if result.status == Status.INCONCLUSIVE else Status.ERROR
        return Finding(status=status, details=[str(error)])
