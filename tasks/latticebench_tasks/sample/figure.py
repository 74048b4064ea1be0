"""The observables across the scan, over the exact curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench.sampling.observables import NAMES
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

INFINITE_LINE: dict[str, Any] = {"color": "0.3", "linewidth": 1, "linestyle": "--"}


def frame_on(axes: Axes, values: pd.Series, errors: pd.Series) -> None:
    """Keep the points readable, where a frozen point's error bar or an exact curve runs far off."""
    if values.nunique() > 2:
        room = 0.5 * (values.max() - values.min()) + errors.median()
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, values.min() - room), min(top, values.max() + room))


def draw_last_panel(axes: Axes, scan: ScanTable, rows: pd.DataFrame, style: dict[str, Any]) -> None:
    """Show the distance from exact if every point has one, or else an extra observable, or else the ess."""
    table, along = scan.table, rows[scan.axis]
    estimated = [name.removesuffix("_err") for name in table if name.endswith("_err")]
    extra = [name for name in estimated if name not in NAMES]
    if table.specific_heat_exact.notna().all():
        for name, fill in ("energy", "full"), ("specific_heat", "none"):
            distance = (rows[name] - rows[f"{name}_exact"]) / rows[f"{name}_err"]
            axes.plot(along, distance, fillstyle=fill, **style)
        axes.axhspan(-2, 2, color="0.93", zorder=0)
        axes.set_title("energy (filled), specific heat (open); band: 2 errors", fontsize=9)
        axes.set_ylabel("(sampled - exact) / error")
    elif extra:
        axes.errorbar(along, rows[extra[0]], rows[f"{extra[0]}_err"], capsize=2, **style)
        axes.set_ylabel(extra[0].replace("_", " "))
    else:
        axes.plot(along, rows.ess, **style)
        axes.set_ylabel("effective samples")


def draw_observables(table: pd.DataFrame) -> Figure:
    scan = ScanTable(table)
    labels = observable_labels(scan.model.energy_name)
    figure, (*panels, last) = six_panels(scan.label)
    low, high = widened(table[scan.axis].min(), table[scan.axis].max(), 0.05)
    logarithmic = low > 0 and table[scan.axis].median() < (low + high) / 4
    doubtful = table[~table.get("equilibrated", pd.Series(True, table.index))]
    curves = list(scan.curves())
    handles = []
    for (label, rows), style in zip(curves, curve_styles(len(curves)), strict=True):
        exact = scan.exact_curves(rows, scan.grid(rows, low, high, logarithmic))
        for axes, name in zip(panels, labels, strict=True):
            if name in exact:
                axes.plot(exact[name], color=style["color"], linewidth=1, alpha=0.7)
            axes.errorbar(rows[scan.axis], rows[name], rows[f"{name}_err"], capsize=2, **style)
        draw_last_panel(last, scan, rows, style)
        handles.append(Line2D([], [], label=label, **style))
    if table.energy_exact.notna().any():
        handles.append(Line2D([], [], color="0.3", linewidth=1, label="exact at that size"))

    fine_grid = np.union1d(np.linspace(low, high, 200), np.clip(scan.critical or low, low, high))
    infinite = (
        pd.DataFrame() if scan.varied else scan.along(table, fine_grid, scan.model.infinite_lattice_values)
    )
    if len(infinite.columns):
        handles.append(Line2D([], [], label="exact, infinite lattice", **INFINITE_LINE))
    if len(doubtful):
        handles.append(Line2D([], [], color="black", marker="x", linestyle="", label="not equilibrated"))
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        if name in infinite:
            axes.plot(infinite[name], **INFINITE_LINE)
        axes.plot(doubtful[scan.axis], doubtful[name], "x", color="black", markersize=9, zorder=3)
        axes.set_ylabel(label)
        frame_on(axes, table[name], table[f"{name}_err"])
    marked = [mark_critical(axes, scan.critical, low, high) for axes in (*panels, last)]
    if any(marked):
        handles.append(Line2D([], [], label="critical temperature", **CRITICAL_LINE))
    if logarithmic:
        last.set_xscale("log")
    add_heading(figure, f"{scan.title}: {table.samples.iloc[0]:,} samples a point", handles)
    return figure
