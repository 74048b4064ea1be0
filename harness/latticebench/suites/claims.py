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
from latticebench.suites.outputs import NEGLIGIBLE, Deviations, Output, deviations, outputs

VALUES_LISTED = 4


@dataclass
class ClaimTest:
    """How a result stands against one claim. The tests within errors are still to be judged."""

    ours: str = "-"
    """The result's values, in words."""
    status: Status = Status.PASS
    details: list[str] = field(default_factory=list)
    deviations: Deviations = field(default_factory=Deviations)

    def require(self, holds: Any, demand: str) -> None:
        """Record a demand, and fail unless it holds for every value."""
        if np.all(holds):
            self.details.append(demand)
        else:
            self.status = Status.FAIL
            self.details.append(f"not {demand}")

    def verdict(self, threshold: float) -> tuple[Status, str]:
        """Return the status and the detail, given the p-value below which a deviation fails."""
        details = list(self.details)
        if self.deviations.tests:
            distance = f"{self.deviations.largest:.1f} errors from {self.deviations.where}"
            details.append(distance if self.deviations.tests == 1 else f"at most {distance}")
        status = Status.FAIL if self.deviations.significant(threshold) else self.status
        return status, "; ".join(details)


def format_stated(value: float | str | None, error: float = 0.0) -> str:
    """Format a value that a claim states."""
    if isinstance(value, float):
        return with_error(value, error) if error else f"{value:.7g}"
    return value or ""


def format_found(output: Output) -> str:
    """Format the values that a claim is about. Many numbers are shown by their range."""
    values = output.values
    if not output.numeric:
        words = [str(value).lower() if values.dtype == bool else str(value) for value in values]
        return ", ".join(dict.fromkeys(words))
    errors = np.zeros(len(values)) if output.errors is None else output.errors
    if len(values) <= VALUES_LISTED:
        return ", ".join(map(with_error, values, errors))
    ends = [with_error(values[row], errors[row]) for row in (values.argmin(), values.argmax())]
    return " to ".join(dict.fromkeys(ends))


def rows_with(column: Any, value: Any) -> Any:
    """Return the mask of the rows in which a column has this value, up to rounding."""
    if column.dtype.kind == "f" and isinstance(value, int | float):
        return np.isclose(column, value, rtol=NEGLIGIBLE, atol=0)
    return np.array([cell == value for cell in column.tolist()], bool)


def select_cells(claim: Claim, result: Result) -> Output:
    """Return the cells that a claim names by `table`, `column` and `where`."""
    if claim.table not in result.tables:
        raise InputError(unknown("table", claim.table, result.tables))
    table = result.tables[claim.table]
    for column in [claim.column, *claim.where]:
        if column not in table:
            raise InputError(unknown("column", column, table))
    selected = np.ones(len(table), bool)
    for column, wanted in claim.where.items():
        allowed = np.zeros(len(table), bool)
        for value in wanted if isinstance(wanted, list) else [wanted]:
            rows = rows_with(table[column], value)
            if not rows.any():
                raise InputError(f"no row of {claim.table} has {column} = {value!r}")
            allowed |= rows
        selected &= allowed
    values, errors, _ = outputs(result)[f"{claim.table}.{claim.column}"]
    return Output(values[selected], None if errors is None else errors[selected])


def select(claim: Claim, result: Result) -> Output:
    """Return the values that a claim is about, in one dimension."""
    if claim.metric is not None:
        if claim.metric not in result.metrics:
            raise InputError(unknown("metric", claim.metric, result.metrics))
        return outputs(result)[claim.metric]
    if claim.array is not None:
        found = outputs(result)
        if claim.array not in found:
            arrays = [name for name in found if name.split(".")[0] in result.arrays]
            raise InputError(unknown("array", claim.array, arrays))
        return found[claim.array]._replace(values=found[claim.array].values.ravel())
    return select_cells(claim, result)


def examine_checks(pattern: str, result: Result) -> ClaimTest:
    """Take the verdict of the result's own checks that match a pattern."""
    checks = [check for check in result.checks if fnmatchcase(check.name, pattern)]
    if not checks:
        raise InputError(unknown("check", pattern, [check.name for check in result.checks][:50]))
    status = overall(checks)
    example = next((check for check in checks if check.status == status), checks[0])
    detail = example.detail if len(checks) == 1 else f"{example.name}: {example.detail}"
    return ClaimTest(f"checks: {tally(checks)}", status, [detail])


def examine_values(claim: Claim, output: Output) -> ClaimTest:
    """Apply each of a claim's tests to every value."""
    values = output.values
    if len(values) == 0:
        raise InputError("no row meets all of `where`")
    if output.numeric and not np.isfinite(values).all():
        return ClaimTest(status=Status.INCONCLUSIVE, details=["the run gives no number here"])
    if claim.needs_numbers and not output.numeric:
        raise InputError("these values are not numbers, so only `equals` can test them")
    test = ClaimTest(format_found(output))
    if claim.equals is not None:
        wanted = str(claim.equals).lower() if isinstance(claim.equals, bool) else claim.equals
        test.require([value == claim.equals for value in values.tolist()], f"equal to {wanted}")
    if claim.at_least is not None:
        test.require(values >= claim.at_least, f"at least {claim.at_least:g}")
    if claim.at_most is not None:
        test.require(values <= claim.at_most, f"at most {claim.at_most:g}")
    if claim.rising:
        test.require(len(values) > 1 and np.all(values[1:] > values[:-1]), "rising")
    our_errors = np.zeros(len(values)) if output.errors is None else np.nan_to_num(output.errors)
    for position, (name, (target, error)) in enumerate(claim.targets.items()):
        if position == 0 and claim.tolerance is not None:
            test.require(np.abs(values - target) <= claim.tolerance, f"within {claim.tolerance:g} of {name}")
            continue
        found = deviations(values, target, np.hypot(our_errors, error))
        without_error = values[np.isnan(found)]
        if claim.tolerance is None and len(without_error):
            test.require(
                [math.isclose(value, target, rel_tol=NEGLIGIBLE) for value in without_error],
                f"equal to {name} (there is no error, and no tolerance)",
            )
        test.deviations = test.deviations.including(found, name)
    return test


def examine(claim: Claim, result: Result) -> ClaimTest:
    """Test a claim against a result. A claim that names something absent is an error of that claim alone."""
    try:
        if claim.check is not None:
            return examine_checks(claim.check, result)
        return examine_values(claim, select(claim, result))
    except InputError as error:
        # A run without a verdict of its own may rightly lack the number.
        status = Status.INCONCLUSIVE if result.status == Status.INCONCLUSIVE else Status.ERROR
        return ClaimTest(status=status, details=[str(error)])
