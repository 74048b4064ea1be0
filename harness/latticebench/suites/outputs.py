"""A result's numbers under one scheme of names, and the test of two numbers with errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from latticebench.results.result import Result
from latticebench.statistics.weights import LEAST_BLOCKS

DEGREES_OF_FREEDOM = LEAST_BLOCKS - 1  # No error here comes from fewer blocks or chains.
NEGLIGIBLE = 1e-9
"""A relative difference that is put down to rounding."""


class Output(NamedTuple):
    """The values of a metric, a column or an array, and their errors if they have any."""

    values: NDArray[Any]
    errors: NDArray[np.float64] | None = None
    table: str | None = None
    """The table that it is a column of."""

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "iufc"


def outputs(result: Result) -> dict[str, Output]:
    """Return all of a result's numbers, by the names METRIC, TABLE.COLUMN and FILE.ARRAY."""
    found = {}
    for name, metric in result.metrics.items():
        found[name] = Output(np.array([metric.value]), np.array([metric.error]))
    for name, table in result.tables.items():
        for column in table:
            twin = table.get(f"{column}_err")
            errors = twin.to_numpy(float) if twin is not None and twin.dtype.kind in "iuf" else None
            found[f"{name}.{column}"] = Output(table[column].to_numpy(), errors, name)
    for name, arrays in result.arrays.items():
        for member, array in arrays.items():
            found[f"{name}.{member}"] = Output(np.asarray(array))
    return found


def deviations(ours: Any, theirs: Any, errors: Any, tolerance: float = 0.0) -> NDArray[np.float64]:
    """Return differences beyond `tolerance` in units of `errors`, or NaN where either is missing."""
    with np.errstate(all="ignore"):
        rounding = NEGLIGIBLE * np.maximum(1, np.abs(ours))
        excess = np.maximum(0, np.abs(ours - theirs) - tolerance - rounding)
        return np.where(np.isfinite(errors) & (errors > 0), excess / errors, np.nan)


class Deviations(NamedTuple):
    """A summary of some tests within errors. They are judged once the whole suite's number is known."""

    tests: int = 0
    largest: float = 0.0
    where: str = ""
    """Words that locate the largest."""

    def including(self, found: NDArray[np.float64], where: str) -> "Deviations":
        """Add more deviations, of which NaN is no test. `where` locates the largest of them."""
        count = int((~np.isnan(found)).sum())
        if count == 0:
            return self
        if self.tests and np.nanmax(found) <= self.largest:
            return self._replace(tests=self.tests + count)
        return Deviations(self.tests + count, float(np.nanmax(found)), where)

    def significant(self, threshold: float) -> bool:
        """Whether the largest has a two-sided p-value below the threshold, by Student's t."""
        return self.tests > 0 and bool(2 * stdtr(DEGREES_OF_FREEDOM, -self.largest) < threshold)
