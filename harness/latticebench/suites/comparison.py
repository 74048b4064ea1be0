"""Comparing two backends' results of one job, by the rules of its task."""

from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latticebench.checks import Status
from latticebench.experiment import Rule
from latticebench.results.ensemble import Ensemble
from latticebench.results.result import Result
from latticebench.statistics.metric import with_error
from latticebench.suites.outputs import Deviations, Output, deviations, outputs

ENSEMBLE = "ensemble"
ROUNDING = 1e-6
"""How far the rule "rounding" lets values differ, as a fraction of the largest value in the output."""
BYTES_AT_ONCE = 2**24
EXACT_RULES: dict[Rule, str] = {"identical": "identical", "rounding": "equal to rounding"}
"""The rules that hold whatever the statistics, and how a verdict words each."""


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def wording(rule: Rule) -> str:
    return EXACT_RULES.get(rule) or f"within {rule:.2g}"


def rule_for(name: str, declared: dict[str, Rule]) -> Rule:
    """Return the last of a task's rules whose pattern matches the name of an output."""
    matching = [rule for pattern, rule in declared.items() if fnmatchcase(name, pattern)]
    return matching[-1] if matching else "errors"


def unequal(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the mask of the entries that differ. Two missing values are equal."""
    return (ours != theirs) & ~(pd.isna(ours) & pd.isna(theirs))


def same(ours: Output | None, theirs: Output | None) -> bool:
    if ours is None or theirs is None or ours.values.shape != theirs.values.shape:
        return False
    return not unequal(ours.values, theirs.values).any()


def has_errors(output: Output) -> bool:
    return output.errors is not None and bool((output.errors > 0).any())


def first_difference(ours: Ensemble | None, theirs: Ensemble | None) -> str | None:
    """Say where two ensembles first differ, if they do."""
    if ours is None or theirs is None:
        return None if ours is theirs else "only one has an ensemble"
    if len(ours.attributes) != len(theirs.attributes):
        return "the ensembles have different numbers of points"
    for number, (our_point, their_point) in enumerate(zip(ours.attributes, theirs.attributes, strict=True)):
        point = f"point {number} of the ensemble"
        for name in our_point | their_point:
            if str(our_point.get(name)) != str(their_point.get(name)):
                return f"{point} has {name} {our_point.get(name)} against {their_point.get(name)}"
        with ours.arrays(number) as our_arrays, theirs.arrays(number) as their_arrays:
            if shapes(our_arrays) != shapes(their_arrays):
                return f"{point} has arrays of other names or shapes"
            for name in our_arrays:
                row = first_unequal_row(our_arrays[name], their_arrays[name])
                if row is not None:
                    return f"{point} first differs in row {row} of {name}"
    return None


def shapes(arrays: Any) -> dict[str, tuple[int, ...]]:
    return {name: arrays[name].shape for name in arrays}


def first_unequal_row(ours: Any, theirs: Any) -> int | None:
    """Compare two arrays of one shape a few rows at a time, since they may lie on disk."""
    if not ours.shape:
        return 0 if unequal(np.asarray(ours), np.asarray(theirs)) else None
    step = max(1, BYTES_AT_ONCE * len(ours) // max(1, ours.nbytes))
    for first in range(0, len(ours), step):
        our_rows = ours[first : first + step]
        their_rows = theirs[first : first + step]
        if our_rows.tobytes() == their_rows.tobytes():
            continue
        differing = unequal(our_rows, their_rows)
        if differing.any():
            return first + int(np.argwhere(differing)[0, 0])
    return None


def rows_correspond(
    table: str, ours: dict[str, Output], theirs: dict[str, Output], rules: dict[str, Rule]
) -> bool:
    """Whether the rows of two tables are about the same things.

    The columns before the first measurement say what a row is about. The first of them must agree, and so
    must those of real numbers. Whole numbers and words, such as a tuned thinning, may differ.
    """
    columns = [name for name, output in ours.items() if output.table == table]
    for name in columns:
        output = ours[name]
        if name not in theirs or output.values.shape != theirs[name].values.shape:
            return False
        is_first = name == columns[0]
        is_verdict = output.values.dtype == bool and not is_first
        if output.errors is not None or rules[name] != "errors" or is_verdict:
            break
        if (is_first or output.values.dtype.kind == "f") and not same(output, theirs[name]):
            return False
    return True


@dataclass
class Comparison:
    """How two results stand against each other. The tests within errors are still to be judged."""

    identical: bool = True
    fault: str | None = None
    """The first breach of a rule other than "errors"."""
    broke_exact_rule: bool = False
    """Whether a breach counts even for a run that did not reach equilibrium."""
    bounded: Counter[Rule] = field(default_factory=Counter)
    """How many outputs were held to each exact rule or bare tolerance."""
    deviations: Deviations = field(default_factory=Deviations)
    tolerance: float = 0.0
    """The largest tolerance that was allowed on top of errors."""
    unmatched_tables: list[str] = field(default_factory=list)
    """The tables whose rows do not correspond."""
    unjudged: int = 0
    """How many outputs differ, with neither an error nor a rule to judge them by."""

    def add_ensembles(self, ours: Ensemble | None, theirs: Ensemble | None, rule: Rule) -> None:
        difference = first_difference(ours, theirs)
        if difference is not None:
            self.identical = False
        if rule == "identical":
            self.bounded[rule] += 1
            if difference is not None:
                self._record_fault(difference, rule)

    def add_output(
        self, name: str, ours: Output | None, theirs: Output | None, rule: Rule, matched_tables: set[str]
    ) -> None:
        """Compare one output, which either result may lack."""
        equal = same(ours, theirs)
        if not equal:
            self.identical = False
        if rule == "ignored":
            return
        if rule in EXACT_RULES:
            self._within_bound(name, ours, theirs, rule)
        elif ours is None or theirs is None:
            self._count_unjudged(name)
        elif has_errors(ours) or (rule == "errors" and has_errors(theirs)):
            same_shape = ours.values.shape == theirs.values.shape
            if ours.table is None or (ours.table in matched_tables and same_shape):
                self._within_errors(name, ours, theirs, 0.0 if isinstance(rule, str) else rule)
            elif ours.table not in self.unmatched_tables:
                self.unmatched_tables.append(ours.table)
        elif rule != "errors":
            self._within_bound(name, ours, theirs, rule)
        elif not equal:
            self._count_unjudged(name)

    def _count_unjudged(self, name: str) -> None:
        if not name.endswith("_err"):
            self.unjudged += 1

    def _within_errors(self, name: str, ours: Output, theirs: Output, tolerance: float) -> None:
        if ours.errors is None or theirs.errors is None or not (ours.numeric and theirs.numeric):
            return
        found = deviations(ours.values, theirs.values, np.hypot(ours.errors, theirs.errors), tolerance)
        if np.isnan(found).all():
            return
        row = int(np.nanargmax(found))
        place = f"{name}, row {row + 1}" if ours.table else name
        our_value = with_error(ours.values[row], ours.errors[row])
        their_value = with_error(theirs.values[row], theirs.errors[row])
        self.deviations = self.deviations.including(found, f"{place}: {our_value} against {their_value}")
        self.tolerance = max(self.tolerance, tolerance)

    def _within_bound(self, name: str, ours: Output | None, theirs: Output | None, rule: Rule) -> None:
        self.bounded[rule] += 1
        if ours is None or theirs is None or ours.values.shape != theirs.values.shape:
            self._record_fault(f"{name} is missing from one, or has another shape", rule)
            return
        wrong = unequal(ours.values, theirs.values)
        if rule != "identical" and ours.numeric and theirs.numeric:
            largest = np.abs(theirs.values[np.isfinite(theirs.values)]).max(initial=0)
            bound = ROUNDING * max(largest, ROUNDING) if rule == "rounding" else rule
            with np.errstate(invalid="ignore"):
                # The factor makes floats of unsigned integers, whose difference would wrap round.
                wrong &= ~(np.abs(ours.values - theirs.values * 1.0) <= bound)
        if wrong.any():
            entry = int(wrong.argmax())
            pair = f"{ours.values.flat[entry]!s} against {theirs.values.flat[entry]!s}"
            self._record_fault(f"{name} should be {wording(rule)}, and entry {entry + 1} is {pair}", rule)

    def _record_fault(self, fault: str, rule: Rule) -> None:
        if self.fault is None:
            self.fault = fault
        if rule in EXACT_RULES:
            self.broke_exact_rule = True

    def _what_agrees(self) -> list[str]:
        parts = [f"{plural(count, 'output')} {wording(rule)}" for rule, count in self.bounded.items()]
        if self.deviations.tests:
            part = f"{plural(self.deviations.tests, 'value')} within errors"
            if self.tolerance:
                part += f" plus a tolerance of up to {self.tolerance:.2g}"
            if self.deviations.largest > 0:
                part += f", at most {self.deviations.largest:.1f} errors apart ({self.deviations.where})"
            parts.append(part)
        return parts

    def _what_was_left_out(self) -> list[str]:
        parts = []
        if self.unmatched_tables:
            parts.append(f"rows do not correspond in {', '.join(self.unmatched_tables)}")
        if self.unjudged:
            parts.append(f"{plural(self.unjudged, 'differing output')} left out, for want of an error")
        return parts

    def verdict(self, threshold: float) -> tuple[Status, str, str]:
        """Return the status, the kind of agreement and the detail, given the p-value that fails."""
        if self.fault:
            return Status.FAIL, "differs", self.fault
        if self.deviations.significant(threshold):
            detail = f"{self.deviations.where}, {self.deviations.largest:.1f} errors apart"
            return Status.FAIL, "differs", detail
        if self.identical:
            return Status.PASS, "identical", "every output is the same"
        agreeing = self._what_agrees()
        left_out = self._what_was_left_out()
        if not agreeing:
            return Status.INCONCLUSIVE, "not compared", "; ".join(left_out) or "there is nothing to compare"
        if self.tolerance or any(rule not in EXACT_RULES for rule in self.bounded):
            kind = "within tolerance"
        elif self.deviations.tests:
            kind = "within errors"
        elif left_out:
            kind = "in part"
        else:
            kind = "to rounding"
        return Status.PASS, kind, "; ".join(agreeing + left_out)


def compare(result: Result, baseline: Result, declared: dict[str, Rule]) -> Comparison:
    """Compare a result with the baseline's. `declared` is what the task's `agreement` returned."""
    ours = outputs(result)
    theirs = outputs(baseline)
    comparison = Comparison()
    ensemble_rule = rule_for(ENSEMBLE, declared)
    if (result.ensemble or baseline.ensemble) and ensemble_rule != "ignored":
        comparison.add_ensembles(result.ensemble, baseline.ensemble, ensemble_rule)
    elif not ours:
        comparison.identical = False  # Two empty results earn no credit.
    rules = {name: rule_for(name, declared) for name in ours | theirs}
    matched_tables = {table for table in result.tables if rows_correspond(table, ours, theirs, rules)}
    for name, rule in rules.items():
        comparison.add_output(name, ours.get(name), theirs.get(name), rule, matched_tables)
    return comparison
