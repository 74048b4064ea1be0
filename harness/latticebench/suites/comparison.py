"""Comparing two backends' results of one job, by the rules of its task."""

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
from latticebench.suites.outputs import Evidence, Output, chance, outputs, scores

ENSEMBLE = "ensemble"
ROUNDING = 1e-6  # Of the largest value in the output.
BYTES_AT_ONCE = 2**24
EXACT: dict[Rule, str] = {"identical": "identical", "rounding": "equal to rounding"}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def wording(rule: Rule) -> str:
    return EXACT.get(rule) or f"within {rule:.2g}"


def unequal(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[np.bool_]:
    return (ours != theirs) & ~(pd.isna(ours) & pd.isna(theirs))


def same(ours: Output, theirs: Output) -> bool:
    return ours.values.shape == theirs.values.shape and not unequal(ours.values, theirs.values).any()


def has_errors(output: Output | None) -> bool:
    return output is not None and output.errors is not None and bool((output.errors > 0).any())


def first_difference(ours: Ensemble | None, theirs: Ensemble | None) -> str | None:
    if ours is None or theirs is None:
        return None if ours is theirs else "only one has an ensemble"
    if len(ours.attributes) != len(theirs.attributes):
        return "the ensembles have different numbers of points"
    for number, (facts, others) in enumerate(zip(ours.attributes, theirs.attributes, strict=True)):
        if odd := next(
            (name for name in facts | others if str(facts.get(name)) != str(others.get(name))), None
        ):
            return f"point {number} of the ensemble has {odd} {facts.get(odd)} against {others.get(odd)}"
        with ours._arrays(number) as mine, theirs._arrays(number) as yours:
            if {name: mine[name].shape for name in mine} != {name: yours[name].shape for name in yours}:
                return f"point {number} of the ensemble has arrays of other names or shapes"
            for name in mine:
                if (row := first_unequal_row(mine[name], yours[name])) is not None:
                    return f"point {number} of the ensemble first differs in row {row} of {name}"
    return None


def first_unequal_row(ours: Any, theirs: Any) -> int | None:
    if not ours.shape:
        return 0 if unequal(np.asarray(ours), np.asarray(theirs)) else None
    step = max(1, BYTES_AT_ONCE * len(ours) // max(1, ours.nbytes))
    for first in range(0, len(ours), step):
        mine, yours = ours[first : first + step], theirs[first : first + step]
        if mine.tobytes() != yours.tobytes() and (differing := unequal(mine, yours)).any():
            return first + int(np.argwhere(differing)[0, 0])
    return None


def aligned(table: str, ours: dict[str, Output], theirs: dict[str, Output], rules: dict[str, Rule]) -> bool:
    """Whether the rows are of the same things: the first column agrees, and so do any real numbers before
    the first measurement. Whole numbers and words there, such as a tuned thinning, may differ.
    """
    columns = [name for name, output in ours.items() if output.table == table]
    for position, name in enumerate(columns):
        output = ours[name]
        if name not in theirs or output.values.shape != theirs[name].values.shape:
            return False
        if output.errors is not None or rules[name] != "errors" or (position and output.values.dtype == bool):
            break
        if (not position or output.values.dtype.kind == "f") and not same(output, theirs[name]):
            return False
    return True


@dataclass
class Comparison:
    identical: bool = True
    fault: str | None = None
    certain: bool = False
    """Whether the fault breaks a promise that holds even for a run that did not settle."""
    kinds: dict[Rule, int] = field(default_factory=dict)
    """How many outputs met each rule but that of errors."""
    evidence: Evidence = field(default_factory=Evidence)
    slack: float = 0.0
    unaligned: list[str] = field(default_factory=list)
    uncompared: int = 0

    def within_errors(self, name: str, ours: Output, theirs: Output, slack: float) -> None:
        if ours.errors is None or theirs.errors is None or not (ours.numeric and theirs.numeric):
            return
        found = scores(ours.values, theirs.values, np.hypot(ours.errors, theirs.errors), slack)
        if not np.isnan(found).all():
            row, self.slack = int(np.nanargmax(found)), max(self.slack, slack)
            pair = " against ".join(
                with_error(o.values[row], e[row]) for o, e in [(ours, ours.errors), (theirs, theirs.errors)]
            )
            self.evidence = self.evidence.including(
                found, f"{name}{f', row {row + 1}' * bool(ours.table)}: {pair}"
            )

    def within_bounds(self, name: str, ours: Output | None, theirs: Output | None, rule: Rule) -> None:
        self.kinds[rule] = self.kinds.get(rule, 0) + 1
        if ours is None or theirs is None or ours.values.shape != theirs.values.shape:
            self.record(f"{name} is missing from one, or has another shape", rule)
            return
        wrong = unequal(ours.values, theirs.values)
        if rule != "identical" and ours.numeric and theirs.numeric:
            largest = np.abs(theirs.values[np.isfinite(theirs.values)]).max(initial=0)
            bound = ROUNDING * max(largest, ROUNDING) if rule == "rounding" else rule
            with np.errstate(invalid="ignore"):
                wrong &= ~(np.abs(ours.values - theirs.values * 1.0) <= bound)
        if wrong.any():
            entry = int(wrong.argmax())
            pair = " against ".join(str(output.values.flat[entry]) for output in (ours, theirs))
            self.record(f"{name} should be {wording(rule)}, and entry {entry + 1} is {pair}", rule)

    def record(self, fault: str, rule: Rule) -> None:
        self.fault, self.certain = self.fault or fault, self.certain or isinstance(rule, str)

    def verdict(self, alarm: float) -> tuple[Status, str, str]:
        """The status, the kind of agreement, and the detail."""
        tests, score, worst = self.evidence
        if self.fault:
            return Status.FAIL, "differs", self.fault
        if tests and chance(score) < alarm:
            return Status.FAIL, "differs", f"{worst}, {score:.1f} errors apart"
        if self.identical:
            return Status.PASS, "identical", "every output is the same"
        details = [f"{plural(count, 'output')} {wording(rule)}" for rule, count in self.kinds.items()]
        if tests:
            allowance = f" plus a tolerance of up to {self.slack:.2g}" * bool(self.slack)
            details.append(f"{plural(tests, 'value')} within errors{allowance} (the furthest is {worst})")
        left_out = [f"rows do not correspond in {', '.join(self.unaligned)}"] * bool(self.unaligned)
        if self.uncompared:
            left_out.append(
                f"no error or tolerance to judge a difference in {plural(self.uncompared, 'output')}"
            )
        if not details:
            return Status.INCONCLUSIVE, "not compared", "; ".join(left_out) or "there is nothing to compare"
        if self.slack or self.kinds.keys() - EXACT:
            kind = "within tolerance"
        else:
            kind = "within errors" if tests else "in part" if left_out else "to rounding"
        return Status.PASS, kind, "; ".join(details + left_out)


def compare(result: Result, baseline: Result, declared: dict[str, Rule]) -> Comparison:
    ours, theirs, found = outputs(result), outputs(baseline), Comparison()

    def rule_of(name: str) -> Rule:
        return next((r for pattern, r in reversed(declared.items()) if fnmatchcase(name, pattern)), "errors")

    if (result.ensemble or baseline.ensemble) and rule_of(ENSEMBLE) != "ignored":
        difference = first_difference(result.ensemble, baseline.ensemble)
        found.identical = difference is None
        if rule_of(ENSEMBLE) == "identical":
            found.fault, found.certain, found.kinds["identical"] = difference, bool(difference), 1
    elif not ours:
        found.identical = False
    rules = {name: rule_of(name) for name in ours | theirs}
    tables = {table: aligned(table, ours, theirs, rules) for table in result.tables}
    for name, rule in rules.items():
        mine, yours = ours.get(name), theirs.get(name)
        found.identical &= (equal := mine is not None and yours is not None and same(mine, yours))
        measured = has_errors(mine) or (rule == "errors" and has_errors(yours))
        if rule in EXACT or not (isinstance(rule, str) or measured or mine is None or yours is None):
            found.within_bounds(name, mine, yours, rule)
        elif rule != "ignored" and mine is not None and yours is not None and measured:
            if mine.table is None or (tables[mine.table] and mine.values.shape == yours.values.shape):
                found.within_errors(name, mine, yours, 0.0 if isinstance(rule, str) else rule)
            elif mine.table not in found.unaligned:
                found.unaligned.append(mine.table)
        elif rule != "ignored" and not (equal or name.endswith("_err")):
            found.uncompared += 1
    return found
