"""Scaling plots: a figure for each kernel, with a panel for each family of its workloads."""

import math
import re

import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

COLUMNS = 3
MARKERS = "osD^vP"


def figure_name(kernel: str) -> str:
    return "scaling_" + re.sub(r"\W", "_", kernel)


def draw_family(axes: Axes, family: str, curves: pd.DataFrame, backends: list[str]) -> None:
    """Draw one family's rates against size. A backend's place in `backends` sets its colour and marker."""
    colours = style.library["tableau-colorblind10"]["axes.prop_cycle"].by_key()["color"]
    lines = {}
    for backend, curve in curves.groupby("backend", sort=False):
        number = backends.index(backend)
        look = {"color": colours[number % len(colours)], "marker": MARKERS[number % len(MARKERS)]}
        bars = curve.per_second * curve.spread / 2
        lines[backend] = axes.errorbar(curve["size"], curve.per_second, bars, **look)
    axes.set_title(family, parse_math=False, fontsize="medium")
    axes.set_ylabel(f"{curves.unit.iloc[0]} a second", parse_math=False)
    sizes = sorted(set(curves["size"]))
    axes.set_xticks(sizes, map(str, sizes))
    axes.xaxis.set_minor_formatter(NullFormatter())
    for text in axes.legend(lines.values(), lines, fontsize="small").get_texts():
        text.set_parse_math(False)


def draw_scaling(speed: pd.DataFrame) -> dict[str, Figure]:
    """Draw the table `speed`, leaving out any backend that failed validation."""
    backends = list(dict.fromkeys(speed.backend))
    shown = speed[speed.per_second.notna() & (speed.note != "failed validation")]
    figures = {}
    for kernel, table in shown.groupby("kernel", sort=False):
        families = table.groupby("family", sort=False)
        rows = math.ceil(len(families) / COLUMNS)
        columns = min(len(families), COLUMNS)
        figure = Figure((0.6 + 3.8 * columns, 3.2 * rows + 0.3), 110, layout="constrained")
        figure.suptitle(kernel, parse_math=False)
        for number, (family, curves) in enumerate(families, 1):
            axes = figure.add_subplot(
                rows, columns, number, xscale="log", yscale="log", xlabel="side of the lattice"
            )
            draw_family(axes, family, curves, backends)
        figures[figure_name(kernel)] = figure
    return figures
