"""What the figures share: a colour-blind-safe look for each size, and the six panels of the observables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
MARKERS = "osD^vP"
DPI = 110
MOST_LABELS = 16
SCATTERED_SAMPLES = 6000
CRITICAL_LINE: dict[str, Any] = {"color": "0.6", "linewidth": 1, "linestyle": ":"}


def observable_labels(energy_name: str) -> dict[str, str]:
    return {
        "energy": f"{energy_name} per site",
        "abs_magnetization": "|magnetisation| per site",
        "binder": "Binder cumulant",
        "specific_heat": "specific heat per site",
        "susceptibility": "susceptibility per site",
    }


def curve_styles(count: int) -> list[dict[str, Any]]:
    """Return a look for each of some curves of points."""
    colours = OKABE_ITO if count <= len(OKABE_ITO) else colormaps["viridis"](np.linspace(0, 0.9, count))
    return [
        {"color": colours[n], "marker": MARKERS[n % len(MARKERS)], "markersize": 4, "linestyle": ""}
        for n in range(count)
    ]


def size_styles(sizes: Iterable[int]) -> dict[int, dict[str, Any]]:
    ordered = sorted(set(sizes))
    return dict(zip(ordered, curve_styles(len(ordered)), strict=True))


def mark_critical(axes: Axes, critical: float | None, low: float, high: float) -> bool:
    """Mark a critical point if it is known and lies in this range, and say whether it was marked."""
    if critical is None or not low < critical < high:
        return False
    axes.axvline(critical, **CRITICAL_LINE)
    return True


def widened(low: float, high: float, share: float) -> tuple[float, float]:
    """Give a range of one value some width, so that a curve can be drawn through it."""
    if low < high:
        return low, high
    margin = share * (abs(low) or 1)
    return low - margin, high + margin


def six_panels(label: str) -> tuple[Figure, list[Axes]]:
    """Make two rows of three panels, which share a horizontal axis with this label."""
    figure = Figure(figsize=(12, 6.8), dpi=DPI)
    figure.subplots_adjust(left=0.07, right=0.985, bottom=0.08, top=0.87, wspace=0.28, hspace=0.22)
    panels = list(figure.subplots(2, 3, sharex=True).flat)
    for axes in panels[3:]:
        axes.set_xlabel(label)
        axes.locator_params(axis="x", nbins=6)
    return figure, panels


def add_heading(figure: Figure, title: str, handles: list[Line2D]) -> None:
    """Put a title above six panels and, unless it would be too long, a legend."""
    figure.suptitle(title, y=0.985, parse_math=False)
    if len(handles) <= MOST_LABELS:
        columns = min(8, 60 // min(len(str(handle.get_label())) for handle in handles)) or 1
        figure.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0.955), ncols=columns, frameon=False
        )
