"""The observables against temperature, over the exact curves."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench.ising.exact import exact_values
from latticebench.ising.model import CRITICAL_TEMPERATURE, Ising
from latticebench_tasks.style import CRITICAL_LINE, DPI, LABELS, mark_critical, size_styles


def exact_curves(size: int, coupling: float, low: float, high: float, logarithmic: bool) -> pd.DataFrame:
    """Exact values on a grid that is finest at the peak of the specific heat."""
    count = 24 if coupling < 0 and size % 2 else 80  # Frustrated lattices need slow arithmetic.
    grid = np.geomspace(low, high, count) if logarithmic else np.linspace(low, high, count)
    peak = CRITICAL_TEMPERATURE * abs(coupling) * (1 + np.sinh(np.linspace(-3, 3, count // 2)) / (2 * size))
    temperatures = np.union1d(grid, peak[(low < peak) & (peak < high)])
    return pd.DataFrame(
        [exact_values(Ising(size, size, t, coupling)) for t in temperatures.tolist()], temperatures
    )


def frame_on(axes: Axes, values: pd.Series, errors: pd.Series) -> None:
    """Keep the points readable, where a frozen point's error bar or an exact curve runs far off."""
    if values.nunique() > 2:
        room = 0.5 * (values.max() - values.min()) + errors.median()
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, values.min() - room), min(top, values.max() + room))


def draw_observables(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 6.8), dpi=DPI)
    figure.subplots_adjust(left=0.07, right=0.985, bottom=0.08, top=0.87, wspace=0.28, hspace=0.22)
    *panels, deviations = figure.subplots(2, 3, sharex=True).flat
    coupling, low, high = table.coupling.iloc[0], table.temperature.min(), table.temperature.max()
    low, high = (0.95 * low, 1.05 * high) if low == high else (low, high)
    logarithmic = table.temperature.median() < (low + high) / 4
    handles = []
    for size, style in size_styles(table["size"]).items():
        rows, curves = table[table["size"] == size], exact_curves(size, coupling, low, high, logarithmic)
        for axes, name in zip(panels, LABELS, strict=True):
            if name in curves:
                axes.plot(curves[name], color=style["color"], linewidth=1, alpha=0.7)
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
    figure.suptitle(f"Ising model, J = {coupling:g}: {table.samples.iloc[0]:,} samples a point", y=0.985)
    figure.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0.955), ncols=8, frameon=False)
    return figure
