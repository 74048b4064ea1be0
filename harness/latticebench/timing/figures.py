"""Scaling plots: a figure for each kernel, with a panel for each family of its workloads."""

import re

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

COLUMNS = 3
MARKERS = "osD^vP"


def figure_name(kernel: str) -> str:
    return "scaling_" + re.sub(r"\W", "_", kernel)


def draw_scaling(speed: pd.DataFrame) -> dict[str, Figure]:
    """A backend that failed validation is left out."""
    figures, backends = {}, list(dict.fromkeys(speed.backend))
    colours = style.library["tableau-colorblind10"]["axes.prop_cycle"].by_key()["color"]
    shown = speed[speed.per_second.notna() & (speed.note != "failed validation")]
    for kernel, table in shown.groupby("kernel", sort=False):
        families = table.groupby("family", sort=False)
        rows, columns = -(-len(families) // COLUMNS), min(len(families), COLUMNS)
        figure = figures[figure_name(kernel)] = Figure(
            (0.6 + 3.8 * columns, 3.2 * rows + 0.3), 110, layout="constrained"
        )
        figure.suptitle(kernel, parse_math=False)
        for n, (family, curves) in enumerate(families, 1):
            axes = figure.add_subplot(
                rows, columns, n, xscale="log", yscale="log", xlabel="side of the lattice"
            )
            lines = {}
            for backend, curve in curves.groupby("backend", sort=False):
                number, bars = backends.index(backend), curve.per_second * curve.spread / 2
                look = {"color": colours[number % len(colours)], "marker": MARKERS[number % len(MARKERS)]}
                lines[backend] = axes.errorbar(curve["size"], curve.per_second, bars, **look)
            axes.set_title(family, parse_math=False, fontsize="medium")
            axes.set_ylabel(f"{curves.unit.iloc[0]} a second", parse_math=False)
            axes.set_xticks(sizes := sorted(set(curves["size"])), map(str, sizes))
            axes.xaxis.set_minor_formatter(NullFormatter())
            for text in axes.legend(lines.values(), lines, fontsize="small").get_texts():
                text.set_parse_math(False)
    return figures
