"""Figures 3 and 4 of Bachtis's paper."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from latticebench import Result
from latticebench_tasks.shared.style import DPI, OKABE_ITO

LABELS = {
    "action_re": "Re of the action",
    "action_im": "Im of the action",
    "abs_magnetization_re": "Re of |m|",
}
MOST_CURVES = 7


def draw_reweighted(result: Result) -> Figure:
    """Plot each observable against g4, reweighted and sampled directly."""
    table = result.tables["reweighted"].sort_values("g4")
    direct = result.tables["direct"]
    untrusted = table.g4[~table.trusted]
    figure = Figure(figsize=(13, 4.2), dpi=DPI, layout="tight")
    for axes, (name, label) in zip(figure.subplots(1, 3), LABELS.items(), strict=True):
        axes.errorbar(
            table.g4, table[name], table[f"{name}_err"], color=OKABE_ITO[0], marker=".", label="reweighted"
        )
        axes.errorbar(
            direct.g4,
            direct[name],
            direct[f"{name}_err"],
            color=OKABE_ITO[1],
            marker="o",
            fillstyle="none",
            markersize=9,
            linestyle="",
            label="sampled directly",
        )
        if len(untrusted):
            axes.plot(
                untrusted,
                [0.03] * len(untrusted),
                "x",
                color="0.4",
                transform=axes.get_xaxis_transform(),
                label="not trusted",
            )
        axes.set(xlabel="$g_4$", ylabel=label)
    axes.legend()
    figure.suptitle(f"The complex action, $g_5$ = {result.params['g5']:g}")
    return figure


def draw_weights(result: Result) -> Figure:
    """Plot the weight function at some evenly spread values of g4."""
    groups = list(result.tables["weight_function"].groupby("g4"))
    shown = [groups[n] for n in np.unique(np.linspace(0, len(groups) - 1, MOST_CURVES).round().astype(int))]
    figure = Figure(figsize=(8, 4.6), dpi=DPI, layout="tight")
    axes = figure.subplots()
    for (g4, rows), colour in zip(shown, colormaps["viridis"](np.linspace(0, 0.9, len(shown))), strict=True):
        line, remark = ("-", "") if rows.trusted.all() else (":", ", not trusted")
        axes.plot(rows.source_action, rows.weight_re, line, color=colour, label=f"$g_4$ = {g4:g}{remark}")
    axes.set(xlabel="action of the source", ylabel="Re of the weight function", title="Where the weight lies")
    axes.legend(fontsize=8)
    return figure
