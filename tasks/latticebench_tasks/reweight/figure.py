"""Reweighted observables as bands, over the exact curves and any direct samples."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench import Result
from latticebench.notation import with_error
from latticebench.statistics.weights import LEAST_ESS
from latticebench_tasks.sample.figure import exact_curves
from latticebench_tasks.style import CRITICAL_LINE, DPI, LABELS, mark_critical, size_styles

FEW_TARGETS = 12


def draw_reweighted(result: Result) -> Figure:
    table, direct = result.tables["reweighted"].sort_values("temperature"), result.tables.get("observables")
    coupling, low, high = table.coupling.iloc[0], table.temperature.min(), table.temperature.max()
    low, high = (0.98 * low, 1.02 * high) if low == high else (low, high)
    figure = Figure(figsize=(12, 6.8), dpi=DPI)
    figure.subplots_adjust(left=0.07, right=0.985, bottom=0.08, top=0.87, wspace=0.28, hspace=0.12)
    *panels, overlap = figure.subplots(2, 3, sharex=True).flat
    handles = []
    for size, style in size_styles(table["size"]).items():
        rows, exact, colour = (
            table[table["size"] == size],
            exact_curves(size, coupling, low, high, False),
            style["color"],
        )
        for axes, name in zip(panels, LABELS, strict=True):
            value, error = rows[name], rows[f"{name}_err"]
            if len(rows) > FEW_TARGETS:
                axes.fill_between(
                    rows.temperature, value - error, value + error, color=colour, alpha=0.3, linewidth=0
                )
                axes.plot(rows.temperature, value, color=colour, linewidth=1.2)
            else:
                axes.errorbar(rows.temperature, value, error, capsize=2, **style)
            if name in exact:
                axes.plot(exact[name], "--", color="black", linewidth=0.7)
            if direct is not None:
                own = direct[(direct["size"] == size) & direct.temperature.between(low, high)]
                axes.errorbar(own.temperature, own[name], own[f"{name}_err"], fillstyle="none", **style)
        overlap.plot(rows.temperature[rows.trusted], rows.ess[rows.trusted], **style | {"markersize": 2.5})
        overlap.plot(
            rows.temperature[~rows.trusted], rows.ess[~rows.trusted], "x", color=colour, markersize=4
        )
        handles.append(Line2D([], [], color=colour, label=f"L = {size}"))
    handles.append(Line2D([], [], color="black", linewidth=0.7, linestyle="--", label="exact"))
    if direct is not None:
        handles.append(
            Line2D([], [], color="0.3", marker="o", fillstyle="none", linestyle="", label="sampled directly")
        )
    if not table.trusted.all():
        handles.append(Line2D([], [], color="0.3", marker="x", linestyle="", label="not trusted"))
    for axes, label in zip([*panels, overlap], [*LABELS.values(), "effective samples"], strict=True):
        axes.set_ylabel(label)
        marked = mark_critical(axes, coupling, low, high)
    handles += [Line2D([], [], label="exact critical temperature", **CRITICAL_LINE)] * marked
    for axes in [*panels[3:], overlap]:
        axes.set_xlabel("temperature")
    overlap.set_yscale("log")
    overlap.axhline(LEAST_ESS, color="0.6", linewidth=1)
    symbols = {"critical_temperature": "$T_c$", "nu": r"$\nu$", "gamma_over_nu": r"$\gamma/\nu$"}
    found = "".join(f",  {symbols[name]} = {with_error(*metric)}" for name, metric in result.metrics.items())
    figure.suptitle(f"Reweighted Ising model, J = {coupling:g}{found}", y=0.985)
    figure.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0.955), ncols=8, frameon=False)
    return figure
