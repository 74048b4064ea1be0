"""What the figures share: a colour-blind-safe look for each size, and a mark at Tc."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from latticebench.ising.model import CRITICAL_TEMPERATURE

OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
MARKERS = "osD^vP"
DPI = 110
LABELS = {
    "energy": "energy per site",
    "abs_magnetization": "|magnetisation| per site",
    "binder": "Binder cumulant",
    "specific_heat": "specific heat per site",
    "susceptibility": "susceptibility per site",
}
CRITICAL_LINE: dict[str, Any] = {"color": "0.6", "linewidth": 1, "linestyle": ":"}


def size_styles(sizes: Iterable[int]) -> dict[int, dict[str, Any]]:
    ordered = sorted(set(sizes))
    few = len(ordered) <= len(OKABE_ITO)
    colours = OKABE_ITO if few else colormaps["viridis"](np.linspace(0, 0.9, len(ordered)))
    return {
        size: {"color": colours[n], "marker": MARKERS[n % len(MARKERS)], "markersize": 4, "linestyle": ""}
        for n, size in enumerate(ordered)
    }


def mark_critical(axes: Axes, coupling: float, low: float, high: float) -> bool:
    """Whether the exact Tc lies in this range, and so was marked."""
    if inside := low < CRITICAL_TEMPERATURE * abs(coupling) < high:
        axes.axvline(CRITICAL_TEMPERATURE * abs(coupling), **CRITICAL_LINE)
    return bool(inside)
