"""A result's numbers under one scheme of names, and the test of two numbers with errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from latticebench.results.result import Result
from latticebench.statistics.weights import LEAST_BLOCKS

FREEDOM = LEAST_BLOCKS - 1  # No error here comes from fewer blocks or chains.
NEGLIGIBLE = 1e-9


class Output(NamedTuple):
    values: NDArray[Any]
    errors: NDArray[np.float64] | None = None
    table: str | None = None

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "iufc"


def outputs(result: Result) -> dict[str, Output]:
    """By the names METRIC, TABLE.COLUMN and FILE.ARRAY."""
    found = {name: Output(np.array([m.value]), np.array([m.error])) for name, m in result.metrics.items()}
    for name, table in result.tables.items():
        for column in table:
            twin = table.get(f"{column}_err")
            errors = twin.to_numpy(float) if twin is not None and twin.dtype.kind in "iuf" else None
            found[f"{name}.{column}"] = Output(table[column].to_numpy(), errors, name)
    for name, arrays in result.arrays.items():
        found |= {f"{name}.{member}": Output(np.asarray(array)) for member, array in arrays.items()}
    return found


def scores(ours: Any, theirs: Any, errors: Any, slack: float = 0.0) -> NDArray[np.float64]:
    """Differences beyond `slack` in units of `errors`, or NaN where there is no number or no error."""
    with np.errstate(all="ignore"):
        beyond_rounding = np.maximum(
            0, np.abs(ours - theirs) - slack - NEGLIGIBLE * np.maximum(1, np.abs(ours))
        )
        return np.where(np.isfinite(errors) & (errors > 0), beyond_rounding / errors, np.nan)


def chance(score: float) -> float:
    return float(2 * stdtr(FREEDOM, -score))


class Evidence(NamedTuple):
    """Tests within errors, which are judged once it is known how many the whole suite makes."""

    tests: int = 0
    score: float = 0.0
    """The largest."""
    worst: str = ""

    def including(self, found: NDArray[np.float64], where: str) -> "Evidence":
        if not (count := int((~np.isnan(found)).sum())):
            return self
        if self.tests and np.nanmax(found) <= self.score:
            return self._replace(tests=self.tests + count)
        return Evidence(self.tests + count, float(np.nanmax(found)), where)
