"""Reading a table whose rows are points of a scan: its model, its curves, and what is known along them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from latticebench.errors import InputError
from latticebench.sampling.catalogue import DEFAULT_MODEL, checked_point, stored_model
from latticebench.sampling.model import LatticeModel
from latticebench.statistics.autocorrelation import Floats

GRID_POINTS = 48  # An exact value can take a second, on a large frustrated lattice.


class ScanTable:
    """A table with the columns `size` and some of a model's parameters. Its curves run along one of them."""

    def __init__(self, table: pd.DataFrame, axis: str | None = None) -> None:
        self.table = table
        self.model = stored_model(table["model"].iloc[0] if "model" in table else DEFAULT_MODEL)
        self.parameters = [name for name in self.model.parameter_fields() if name in table]
        self.axis = axis or max(self.parameters, key=self._rank)
        """The parameter along which curves run. By default it is the one with the most values."""
        others = [name for name in self.parameters if name != self.axis]
        self.varied = [name for name in others if table[name].nunique() > 1]
        self.fixed = [name for name in others if table[name].nunique() == 1]

    def _rank(self, name: str) -> tuple[int, bool]:
        return max(self.table[name].nunique(), 1), name in self.model.scan

    @property
    def label(self) -> str:
        return self.axis.replace("_", " ")

    @property
    def title(self) -> str:
        """The model's title, with the parameters that are fixed."""
        return ", ".join([self.model.title, *self.spell(self.table, self.fixed)])

    def spell(self, rows: pd.DataFrame, names: list[str]) -> list[str]:
        return [f"{self.model.symbol(name)} = {rows[name].iloc[0]:g}" for name in names]

    def curves(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield the label and rows of each size, at each value of any other parameter that is varied."""
        for (size, *_), rows in self.table.sort_values(self.axis).groupby(["size", *self.varied]):
            yield ", ".join([f"L = {size}", *self.spell(rows, self.varied)]), rows

    def point(self, rows: pd.DataFrame, **changes: float) -> LatticeModel | None:
        """Return the point of the first of these rows, with some changes, if the model has such a point."""
        first = rows.iloc[0]
        shape = int(first["size"]), int(first.get("columns", first["size"]))
        try:
            return checked_point(self.model, shape, {name: first[name] for name in self.parameters} | changes)
        except InputError:
            return None

    @property
    def critical(self) -> float | None:
        """The exact critical temperature, if curves run along the temperature and all of them share one."""
        if self.axis != "temperature" or self.varied:
            return None
        point = self.point(self.table, temperature=1.0)
        return point.critical_temperature if point else None

    def grid(self, rows: pd.DataFrame, low: float, high: float, logarithmic: bool = False) -> Floats:
        """Choose values along the axis, more closely where a curve peaks at a known critical point."""
        values = np.geomspace(low, high, GRID_POINTS) if logarithmic else np.linspace(low, high, GRID_POINTS)
        if not self.critical:
            return values
        offsets = np.sinh(np.linspace(-3, 3, GRID_POINTS // 2)) / (2 * rows["size"].iloc[0])
        peak = self.critical * (1 + offsets)
        return np.union1d(values, peak[(low < peak) & (peak < high)])

    def along(self, rows: pd.DataFrame, grid: Floats, values_at: Any) -> pd.DataFrame:
        """Tabulate `values_at(point)` along the axis, with the other parameters of these rows."""
        points = [self.point(rows, **{self.axis: value}) for value in grid.tolist()]
        return pd.DataFrame([values_at(point) if point else {} for point in points], index=grid)

    def exact_curves(self, rows: pd.DataFrame, grid: Floats) -> pd.DataFrame:
        return self.along(rows, grid, self.model.exact_values)
