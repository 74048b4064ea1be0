"""Reweighted observables as bands, over the exact curves and any direct samples."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench.statistics.weights import LEAST_ESS
from latticebench_tasks.sample.figure import enumerated_curves, exact_curves, head, six_panels
from latticebench_tasks.shared.style import AXES, CRITICAL_LINE, LABELS, curves, mark_critical, title

FEW_TARGETS = 12


def draw_reweighted(result: Result) -> Figure:
    table, direct = result.tables["reweighted"], result.tables.get("observables")
    axis, held = AXES if "reference_temperature" in table else reversed(AXES)
    model = table.model.iloc[0] if "model" in table else "ising"
    coupling, low, high = table.coupling.iloc[0], table[axis].min(), table[axis].max()
    low, high = (low - 0.02 * abs(low), high + 0.02 * abs(high)) if low == high else (low, high)
    figure, (*panels, overlap) = six_panels()
    handles, solved = [], False
    for label, style, rows in curves(table, axis):
        size, colour = int(rows["size"].iloc[0]), style["color"]
        if model == "ising":
            exact = exact_curves(size, coupling, low, high, False)
        else:
            exact = enumerated_curves(model, rows, axis, low, high)
        solved |= model == "ising" or "energy" in exact
        for axes, name in zip(panels, LABELS, strict=True):
            value, error = rows[name], rows[f"{name}_err"]
            if len(rows) > FEW_TARGETS:
                axes.fill_between(
                    rows[axis], value - error, value + error, color=colour, alpha=0.3, linewidth=0
                )
                axes.plot(rows[axis], value, color=colour, linewidth=1.2)
            else:
                axes.errorbar(rows[axis], value, error, capsize=2, **style)
            if name in exact:
                axes.plot(exact[name], "--", color="black", linewidth=0.7)
            if direct is not None:
                own = direct[(direct["size"] == size) & direct[axis].between(low, high)]
                own = own[np.isclose(own[held], rows[held].iloc[0])] if held in own else own
                axes.errorbar(own[axis], own[name], own[f"{name}_err"], fillstyle="none", **style)
        overlap.plot(
            rows[axis][rows.trusted], rows.ess[rows.trusted], style["marker"], color=colour, markersize=2.5
        )
        overlap.plot(rows[axis][~rows.trusted], rows.ess[~rows.trusted], "x", color=colour, markersize=4)
        handles.append(Line2D([], [], color=colour, label=label))
    handles += [Line2D([], [], color="black", linewidth=0.7, linestyle="--", label="exact")] * solved
    if direct is not None:
        handles.append(
            Line2D([], [], color="0.3", marker="o", fillstyle="none", linestyle="", label="sampled directly")
        )
    if not table.trusted.all():
        handles.append(Line2D([], [], color="0.3", marker="x", linestyle="", label="not trusted"))
    for axes, label in zip([*panels, overlap], [*LABELS.values(), "effective samples"], strict=True):
        axes.set_ylabel(label)
        marked = model == "ising" and mark_critical(axes, coupling, low, high)
    handles += [Line2D([], [], label="exact critical temperature", **CRITICAL_LINE)] * marked
    for axes in [*panels[3:], overlap]:
        axes.set_xlabel(AXES[axis])
        axes.locator_params(axis="x", nbins=6)
    overlap.set_yscale("log")
    overlap.axhline(LEAST_ESS, color="0.6", linewidth=1)
    symbols = {"critical_temperature": "$T_c$", "nu": r"$\nu$", "gamma_over_nu": r"$\gamma/\nu$"}
    found = "".join(f",  {symbols[name]} = {with_error(*metric)}" for name, metric in result.metrics.items())
    return head(figure, f"{title(model, table, axis)}, reweighted{found}", handles)
