"""Figure 2 of Bachtis's paper, and the fitted couplings."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench_tasks.shared.style import DPI, OKABE_ITO

LEAST_KL_SHOWN = 1e-15  # Below this a KL divergence is only rounding.


def draw_history(result: Result) -> Figure:
    figure = Figure(figsize=(11, 4.4), dpi=DPI, layout="tight")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    draw_divergence(left, result)
    draw_couplings(right, result.arrays["couplings"])
    return figure


def draw_divergence(axes: Axes, result: Result) -> None:
    """Plot the KL divergence in each epoch, with that of the fixed action A3 as a line."""
    history = result.tables["history"]
    style: dict[str, Any] = {"color": OKABE_ITO[0], "linestyle": "", "markersize": 5}
    for is_bound, rows in history.groupby("kl_is_bound"):
        kl = rows.kl.clip(LEAST_KL_SHOWN)
        if is_bound:
            axes.errorbar(rows.epoch, kl, marker="^", fillstyle="none", label="S: lower bound", **style)
        else:
            axes.errorbar(rows.epoch, kl, rows.kl_err, marker="o", label="S", **style)
    for name, relation in ("kl_a3", "="), ("kl_a3_lower_bound", ">"):
        if metric := result.metrics.get(name):
            axes.axhline(
                metric.value, color=OKABE_ITO[1], label=f"fixed A3: KL {relation} {with_error(*metric)}"
            )
    title = "Converged" if result.status == "pass" else "Not converged"
    axes.set(xlabel="epoch", ylabel="KL divergence from the target", xscale="log", yscale="log", title=title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("{x:g}" if len(history) < 12 else "")
    axes.legend()


def draw_couplings(axes: Axes, couplings: dict[str, Any]) -> None:
    """Plot each kind of coupling as a strip of dots, one for each link or site."""
    for place, name in enumerate("wab"):
        values = couplings[name].ravel()
        positions = [place - 0.3 + 0.6 * n / len(values) for n in range(len(values))]
        axes.plot(positions, values, ".", color=OKABE_ITO[0])
    axes.set_xticks(range(3), ["w, each link", "a, each site", "b, each site"])
    axes.set(ylabel="value", title="Fitted couplings")
