"""Figure 2 of Bachtis's paper, and the fitted couplings."""

from matplotlib.figure import Figure

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench_tasks.shared.style import DPI, OKABE_ITO

RESOLVED = 1e-15  # Below this a KL is rounding.


def draw_history(result: Result) -> Figure:
    history, couplings = result.tables["history"], result.arrays["couplings"]
    figure = Figure(figsize=(11, 4.4), dpi=DPI, layout="tight")
    axes, values = figure.subplots(1, 2, width_ratios=[3, 2])
    for is_bound, rows in history.groupby("kl_is_bound"):
        style = (
            {"marker": "^", "fillstyle": "none", "label": "S: lower bound"}
            if is_bound
            else {"marker": "o", "label": "S"}
        )
        errors = None if is_bound else rows.kl_err
        axes.errorbar(
            rows.epoch,
            rows.kl.clip(RESOLVED),
            errors,
            color=OKABE_ITO[0],
            linestyle="",
            markersize=5,
            **style,
        )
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
    for place, name in enumerate("wab"):
        flat = couplings[name].ravel()
        values.plot(
            [place - 0.3 + 0.6 * n / len(flat) for n in range(len(flat))], flat, ".", color=OKABE_ITO[0]
        )
    values.set_xticks(range(3), ["w, each link", "a, each site", "b, each site"])
    values.set(ylabel="value", title="Fitted couplings")
    return figure
