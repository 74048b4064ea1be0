"""What the figures share: a colour-blind-safe look for each size, and a mark at Tc."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.spins.catalogue import MODELS
from latticebench.spins.model import SYMBOLS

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
AXES = {"temperature": "temperature", "crystal_field": "crystal field"}
CRITICAL_LINE: dict[str, Any] = {"color": "0.6", "linewidth": 1, "linestyle": ":"}


def size_styles(sizes: Iterable[int]) -> dict[int, dict[str, Any]]:
    ordered = sorted(set(sizes))
    few = len(ordered) <= len(OKABE_ITO)
    colours = OKABE_ITO if few else colormaps["viridis"](np.linspace(0, 0.9, len(ordered)))
    return {
        size: {"color": colours[n], "marker": MARKERS[n % len(MARKERS)], "markersize": 4, "linestyle": ""}
        for n, size in enumerate(ordered)
    }


def curves(table: pd.DataFrame, axis: str) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
    """The label, look and rows of each size, at each value of any other parameter that is scanned."""
    others = [name for name in AXES if name != axis and name in table and table[name].nunique() > 1]
    groups = table.sort_values(axis).groupby(["size", *others])
    for ((size, *values), rows), style in zip(groups, size_styles(range(len(groups))).values(), strict=True):
        rest = "".join(f", {SYMBOLS[name]} = {value:g}" for name, value in zip(others, values, strict=True))
        yield f"L = {size}{rest}", style, rows


def title(model: str, table: pd.DataFrame, axis: str) -> str:
    """The model, with the parameters that are fixed."""
    fixed = [name for name in SYMBOLS if name != axis and name in table and table[name].nunique() == 1]
    name = MODELS[model].title if model in MODELS else "Ising model"
    return name + "".join(f", {SYMBOLS[name]} = {table[name].iloc[0]:g}" for name in fixed)


def mark_critical(axes: Axes, coupling: float, low: float, high: float) -> bool:
    """Whether the exact Tc lies in this range, and so was marked."""
    if inside := low < CRITICAL_TEMPERATURE * abs(coupling) < high:
        axes.axvline(CRITICAL_TEMPERATURE * abs(coupling), **CRITICAL_LINE)
    return bool(inside)
