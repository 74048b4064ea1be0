"""The rows of `flow` and `exponents`, with jackknife errors, and their checks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.conformance import combined
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.significance import student
from latticebench.statistics.weights import jackknife_error
from latticebench_tasks.rg_flow import estimates
from latticebench_tasks.rg_flow.blocking import COUPLINGS, EVEN, ODD

BATCHES = 50  # For the jackknife.
QUOTED_STEP = 1  # The first step starts far from the fixed point, and later ones feel the finite size.
EXACT = {"y_t": 1.0, "y_h": 15 / 8}
TRUNCATION = {"y_t": 0.04, "y_h": 0.01}  # What so few operators on a finite lattice may be off by.
WELL_MEASURED = 0.02  # A coupling with a larger error rests on too few flips for a t test.
ALARM = FALSE_ALARM_RATE / 3  # For each of: the samples, the couplings at level 0, and the exponents.

Row = dict[str, Any]


def columns(name: str, values: Floats) -> Row:
    """Turn jackknife estimates into the columns of a value and its error."""
    return {name: float(values[0]), f"{name}_err": float(jackknife_error(values))}


def flow(sums: estimates.Sums, sizes: list[int]) -> Iterator[Row]:
    """Yield the couplings at each level."""
    for level, size in enumerate(sizes):
        if size > 4:  # On a side of 4, the two neighbours at distance two are one spin.
            row: Row = {"level": level, "size": size}
            for name, values in zip(COUPLINGS, estimates.couplings(sums.cells[:, level]).T, strict=True):
                row |= columns(name, values)
            yield row


def exponents(sums: estimates.Sums, sizes: list[int]) -> Iterator[Row]:
    """Yield the thermal and magnetic exponents of each step."""
    for level, size in enumerate(sizes[1:], 1):
        thermal, magnetic = (estimates.exponent(sums, level, sector) for sector in (EVEN, ODD))
        yield {"level": level, "size": size} | columns("y_t", thermal) | columns("y_h", magnetic)


def quote(rows: list[Row], blocking: str, name: str) -> Metric:
    """Return the exponent to quote for a block rule.

    Half of its difference from a neighbouring step stands for the systematic error.
    """
    steps = [row for row in rows if row["blocking"] == blocking]
    quoted = steps[QUOTED_STEP]
    other = steps[QUOTED_STEP + 1] if len(steps) > QUOTED_STEP + 1 else steps[QUOTED_STEP - 1]
    return Metric(quoted[name], math.hypot(quoted[f"{name}_err"], (quoted[name] - other[name]) / 2))


def compare(row: Row, name: str, exact: float, allowed: float, alarm: float) -> Check:
    """Check that a column is within its errors of the exact value, give or take `allowed`."""
    value, error = row[name], row[f"{name}_err"]
    p_value = student(Mean(max(abs(value - exact) - allowed, 0), error, 1, BATCHES - 1))
    detail = f"{with_error(value, error)}, and exactly {exact:.6g}"
    return Check(name, Status.FAIL if p_value < alarm else Status.PASS, detail, p_value)


def check_starts(rows: list[Row]) -> list[Check]:
    """Check that, before any blocking, the method finds the couplings that were sampled."""
    starts = [
        row
        for row in rows
        if (row["level"], row["blocking"]) == (0, "majority") and row["nearest_err"] < WELL_MEASURED
    ]
    alarm = ALARM / (len(starts) * len(COUPLINGS))
    checks = []
    for row in starts:
        sampled = dict.fromkeys(COUPLINGS, 0.0) | {"nearest": 1 / row["temperature"]}
        worst = combined([compare(row, name, exact, 0, alarm) for name, exact in sampled.items()])
        checks.append(replace(worst, name=f"couplings at level 0, T={row['temperature']:.6g}"))
    return checks


def check_exponents(rows: list[Row]) -> list[Check]:
    """Check the majority rule's exponents against the exact ones."""
    row = [row for row in rows if row["blocking"] == "majority"][QUOTED_STEP]
    checks = []
    for name, exact in EXACT.items():
        check = compare(row, name, exact, TRUNCATION[name], ALARM / len(EXACT))
        checks.append(replace(check, name=f"{name} by majority, within {TRUNCATION[name]}"))
    return checks
