"""The flow of the couplings, and the exponents of each step."""

import math
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench_tasks.rg_flow.tables import EXACT
from latticebench_tasks.shared.style import CRITICAL_LINE, DPI, MARKERS, OKABE_ITO, size_styles


def draw_flow(flow: pd.DataFrame) -> Figure:
    """Plot two couplings against the level and against each other, in a row for each block rule."""
    rules = flow.groupby("blocking")
    temperatures = sorted(set(flow.temperature))
    styles = size_styles(range(len(temperatures)))
    figure = Figure(figsize=(13, 3.9 * len(rules)), dpi=DPI, layout="constrained")
    grid = figure.subplots(len(rules), 3, squeeze=False)
    for (nearest, diagonal, plane), (rule, table) in zip(grid, rules, strict=True):
        for temperature, rows in table.groupby("temperature"):
            label = "T = Tc" if math.isclose(temperature, CRITICAL_TEMPERATURE) else f"T = {temperature:g}"
            style = styles[temperatures.index(temperature)] | {
                "linestyle": "-",
                "linewidth": 1,
                "label": label,
            }
            nearest.errorbar(rows.level, rows.nearest, rows.nearest_err, **style)
            diagonal.errorbar(rows.level, rows.diagonal, rows.diagonal_err, **style)
            plane.errorbar(rows.nearest, rows.diagonal, rows.diagonal_err, rows.nearest_err, **style)
            for row in rows[1:].dropna().itertuples():
                plane.annotate(
                    row.level,
                    (row.nearest, row.diagonal),
                    (4, 4),
                    textcoords="offset points",
                    color=style["color"],
                )
        nearest.set(xlabel="level", ylabel="nearest-neighbour coupling", title=f"{rule} blocking")
        diagonal.set(xlabel="level", ylabel="diagonal coupling")
        plane.set(
            xlabel="nearest-neighbour coupling", ylabel="diagonal coupling", title="the flow, level by level"
        )
        for axes in nearest, diagonal:
            axes.locator_params(axis="x", integer=True)
        nearest.legend(ncols=1 + len(temperatures) // 8, fontsize="small")
    return figure


def draw_exponents(exponents: pd.DataFrame) -> Figure:
    """Plot the exponents of each blocking step, with the exact values as lines."""
    figure = Figure(figsize=(9.5, 3.8), dpi=DPI, layout="tight")
    for axes, (name, exact) in zip(figure.subplots(1, 2), EXACT.items(), strict=True):
        for n, (rule, rows) in enumerate(exponents.groupby("blocking")):
            style: dict[str, Any] = {
                "color": OKABE_ITO[n],
                "marker": MARKERS[n],
                "linestyle": "",
                "label": rule,
            }
            axes.errorbar(rows.level + 0.06 * n, rows[name], rows[f"{name}_err"], **style)
        axes.axhline(exact, label="exact", **CRITICAL_LINE)
        axes.set_xticks(rows.level, [f"{2 * size} → {size}" for size in rows["size"]])
        axes.set(xlabel="blocking step, by the lattice's side", ylabel=f"${name}$")
        axes.legend()
    return figure
