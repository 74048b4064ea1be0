"""The observables across the scan, over the exact curves."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench.ising.exact import exact_values
from latticebench.ising.model import CRITICAL_TEMPERATURE, Ising
from latticebench.spins import exact
from latticebench.spins.model import SYMBOLS, Model
from latticebench_tasks.sample.parameters import scanned
from latticebench_tasks.shared.style import (
    AXES,
    CRITICAL_LINE,
    DPI,
    LABELS,
    curves,
    mark_critical,
    size_styles,
    title,
)

MOST_LABELS = 16


def exact_curves(size: int, coupling: float, low: float, high: float, logarithmic: bool) -> pd.DataFrame:
    """Exact values on a grid that is finest at the peak of the specific heat."""
    count = 24 if coupling < 0 and size % 2 else 80  # Frustrated lattices need slow arithmetic.
    grid = np.geomspace(low, high, count) if logarithmic else np.linspace(low, high, count)
    peak = CRITICAL_TEMPERATURE * abs(coupling) * (1 + np.sinh(np.linspace(-3, 3, count // 2)) / (2 * size))
    temperatures = np.union1d(grid, peak[(low < peak) & (peak < high)])
    return pd.DataFrame(
        [exact_values(Ising(size, size, t, coupling)) for t in temperatures.tolist()], temperatures
    )


def enumerated_curves(model: str, rows: pd.DataFrame, axis: str, low: float, high: float) -> pd.DataFrame:
    """The same for another model, at the parameters of these rows. Empty unless the lattice is small."""
    first, grid = rows.iloc[0], np.linspace(low, high, 120)
    fixed, size = {name: first[name] for name in SYMBOLS if name in rows}, int(first["size"])
    return pd.DataFrame(
        [exact.exact_values(Model(model, size, size, **fixed | {axis: x})) for x in grid], grid
    )


def frame_on(axes: Axes, values: pd.Series, errors: pd.Series) -> None:
    """Keep the points readable, where a frozen point's error bar or an exact curve runs far off."""
    if values.nunique() > 2:
        room = 0.5 * (values.max() - values.min()) + errors.median()
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, values.min() - room), min(top, values.max() + room))


def six_panels() -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(12, 6.8), dpi=DPI)
    figure.subplots_adjust(left=0.07, right=0.985, bottom=0.08, top=0.87, wspace=0.28, hspace=0.22)
    return figure, list(figure.subplots(2, 3, sharex=True).flat)


def head(figure: Figure, text: str, handles: list[Line2D]) -> Figure:
    figure.suptitle(text, y=0.985)
    if len(handles) <= MOST_LABELS:
        figure.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0.955),
            ncols=min(8, 60 // min(len(str(h.get_label())) for h in handles)),
            frameon=False,
        )
    return figure


def draw_other_model(table: pd.DataFrame) -> Figure:
    (figure, panels), model, axis = six_panels(), table.model.iloc[0], scanned(table)
    last = (
        {"occupancy": "occupied share of the sites"} if "occupancy" in table else {"ess": "effective samples"}
    )
    handles, labels = [], LABELS | last
    for label, style, rows in curves(table, axis):
        known, doubtful = (
            enumerated_curves(model, rows, axis, *rows[axis].iloc[[0, -1]]),
            rows[~rows.equilibrated],
        )
        for axes, name in zip(panels, labels, strict=True):
            if name in known:
                axes.plot(known[name], color=style["color"], linewidth=1, alpha=0.7)
            axes.errorbar(rows[axis], rows[name], rows.get(f"{name}_err"), capsize=2, **style)
            axes.plot(doubtful[axis], doubtful[name], "x", color="black", markersize=9, zorder=3)
        handles.append(Line2D([], [], label=label, **style))
    if table.energy_exact.notna().any():
        handles.append(Line2D([], [], color="0.3", linewidth=1, label="exact at that size"))
    if not table.equilibrated.all():
        handles.append(Line2D([], [], color="black", marker="x", linestyle="", label="not equilibrated"))
    for axes, name in zip(panels, LABELS, strict=False):
        frame_on(axes, table[name], table[f"{name}_err"])
    for number, (axes, label) in enumerate(zip(panels, labels.values(), strict=True)):
        axes.set(ylabel=label, xlabel=AXES[axis] * (number > 2))
        axes.locator_params(axis="x", nbins=6)
    return head(figure, f"{title(model, table, axis)}: {table.samples.iloc[0]:,} samples a point", handles)


def draw_observables(table: pd.DataFrame) -> Figure:
    if table.model.iloc[0] != "ising":
        return draw_other_model(table)
    figure, (*panels, deviations) = six_panels()
    coupling, low, high = table.coupling.iloc[0], table.temperature.min(), table.temperature.max()
    low, high = (0.95 * low, 1.05 * high) if low == high else (low, high)
    logarithmic = table.temperature.median() < (low + high) / 4
    handles = []
    for size, style in size_styles(table["size"]).items():
        rows, known = table[table["size"] == size], exact_curves(size, coupling, low, high, logarithmic)
        for axes, name in zip(panels, LABELS, strict=True):
            if name in known:
                axes.plot(known[name], color=style["color"], linewidth=1, alpha=0.7)
            axes.errorbar(rows.temperature, rows[name], rows[f"{name}_err"], capsize=2, **style)
        for name, fill in ("energy", "full"), ("specific_heat", "none"):
            distance = (rows[name] - rows[f"{name}_exact"]) / rows[f"{name}_err"]
            deviations.plot(rows.temperature, distance, fillstyle=fill, **style)
        handles.append(Line2D([], [], label=f"L = {size}", **style))
    handles.append(Line2D([], [], color="0.3", linewidth=1, label="exact at that size"))

    critical = CRITICAL_TEMPERATURE * abs(coupling)
    if coupling > 0 and low < critical:  # C. N. Yang, Phys. Rev. 85, 808 (1952).
        cold = np.linspace(max(low, critical / 20), min(high, critical), 400)
        spontaneous = np.maximum(1 - np.sinh(2 * coupling / cold) ** -4.0, 0) ** 0.125
        handles += panels[1].plot(
            cold, spontaneous, "--", color="0.3", linewidth=1, label="exact, infinite lattice"
        )
    for axes, label in zip(
        [*panels, deviations], [*LABELS.values(), "(sampled - exact) / error"], strict=True
    ):
        axes.set(ylabel=label, xscale="log" if logarithmic else "linear")
        marked = mark_critical(axes, coupling, low, high)
    handles += [Line2D([], [], label="critical temperature", **CRITICAL_LINE)] * marked
    for axes in [*panels[3:], deviations]:
        axes.set_xlabel("temperature")
    for axes, name in zip(panels, LABELS, strict=True):
        frame_on(axes, table[name], table[f"{name}_err"])
    deviations.axhspan(-2, 2, color="0.93", zorder=0)
    deviations.set_title("energy (filled), specific heat (open); band: 2 errors", fontsize=9)
    return head(figure, f"Ising model, J = {coupling:g}: {table.samples.iloc[0]:,} samples a point", handles)
