"""Reweighted observables as bands, over the exact curves and any direct samples."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench.statistics.weights import LEAST_ESS
from latticebench_tasks.shared.scans import ScanTable
from latticebench_tasks.shared.style import (
    CRITICAL_LINE,
    add_heading,
    curve_styles,
    mark_critical,
    observable_labels,
    six_panels,
    widened,
)

FEW_TARGETS = 12
SYMBOLS = {"critical_temperature": "Tc", "nu": "\N{GREEK SMALL LETTER NU}"}
SYMBOLS["gamma_over_nu"] = f"\N{GREEK SMALL LETTER GAMMA}/{SYMBOLS['nu']}"


def draw_band(
    axes: Axes, along: pd.Series, value: pd.Series, error: pd.Series, style: dict[str, Any]
) -> None:
    if len(along) <= FEW_TARGETS:
        axes.errorbar(along, value, error, capsize=2, **style)
        return
    axes.fill_between(along, value - error, value + error, color=style["color"], alpha=0.3, linewidth=0)
    axes.plot(along, value, color=style["color"], linewidth=1.2)


def on_curve(
    direct: pd.DataFrame, scan: ScanTable, rows: pd.DataFrame, low: float, high: float
) -> pd.DataFrame:
    """Select the points that were sampled directly on the curve of these rows."""
    chosen = direct[scan.axis].between(low, high)
    for name in "size", *scan.varied:
        chosen &= np.isclose(direct[name], rows[name].iloc[0])
    return direct[chosen]


def draw_reweighted(result: Result) -> Figure:
    table, direct = result.tables["reweighted"], result.tables.get("observables")
    (axis,) = (name.removeprefix("reference_") for name in table if name.startswith("reference_"))
    scan = ScanTable(table, axis)
    labels = observable_labels(scan.model.energy_name)
    low, high = widened(table[axis].min(), table[axis].max(), 0.02)
    figure, (*panels, overlap) = six_panels(scan.label)
    curves = list(scan.curves())
    handles, solved = [], False
    for (label, rows), style in zip(curves, curve_styles(len(curves)), strict=True):
        exact = scan.exact_curves(rows, scan.grid(rows, low, high))
        solved |= "energy" in exact
        for axes, name in zip(panels, labels, strict=True):
            draw_band(axes, rows[axis], rows[name], rows[f"{name}_err"], style)
            if name in exact:
                axes.plot(exact[name], "--", color="black", linewidth=0.7)
            if direct is not None:
                own = on_curve(direct, scan, rows, low, high)
                axes.errorbar(own[axis], own[name], own[f"{name}_err"], fillstyle="none", **style)
        trusted, untrusted = rows[rows.trusted], rows[~rows.trusted]
        overlap.plot(trusted[axis], trusted.ess, style["marker"], color=style["color"], markersize=2.5)
        overlap.plot(untrusted[axis], untrusted.ess, "x", color=style["color"], markersize=4)
        handles.append(Line2D([], [], color=style["color"], label=label))
    if solved:
        handles.append(Line2D([], [], color="black", linewidth=0.7, linestyle="--", label="exact"))
    if direct is not None:
        look: dict[str, Any] = {"marker": "o", "fillstyle": "none", "linestyle": ""}
        handles.append(Line2D([], [], color="0.3", label="sampled directly", **look))
    if not table.trusted.all():
        handles.append(Line2D([], [], color="0.3", marker="x", linestyle="", label="not trusted"))
    marked = [mark_critical(axes, scan.critical, low, high) for axes in (*panels, overlap)]
    if any(marked):
        handles.append(Line2D([], [], label="exact critical temperature", **CRITICAL_LINE))
    for axes, label in zip(panels, labels.values(), strict=True):
        axes.set_ylabel(label)
    overlap.set(ylabel="effective samples", yscale="log")
    overlap.axhline(LEAST_ESS, color="0.6", linewidth=1)
    found = [f"{SYMBOLS[name]} = {with_error(*metric)}" for name, metric in result.metrics.items()]
    add_heading(figure, ",  ".join([f"{scan.title}, reweighted", *found]), handles)
    return figure
