"""How far the data stand from exact, the temperature that they fit, and their local conditionals."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latticebench import Result
from latticebench_tasks.shared.style import DPI, OKABE_ITO, size_styles

LEAST_SPINS = 100


def draw_audit(result: Result) -> Figure:
    table, local = result.tables["audit"], result.tables["conditionals"]
    judged = result.tables.get("weighted", table)
    figure = Figure(figsize=(13, 4.4), dpi=DPI, layout="tight")
    distances, fitted, conditionals = figure.subplots(1, 3)
    for size, style in size_styles(table["size"]).items():
        rows = judged[judged["size"] == size]
        for name, fill in ("energy", "full"), ("specific_heat", "none"):
            distance = (rows[name] - rows[f"{name}_exact"]) / rows[f"{name}_err"]
            distances.plot(rows.temperature, distance, fillstyle=fill, **style | {"markersize": 6})
        rows = table[table["size"] == size]
        shift = rows.fitted_temperature - rows.temperature
        fitted.errorbar(
            rows.temperature, shift, rows.fitted_temperature_err, capsize=2, label=f"L = {size}", **style
        )
        seen = local[(local["size"] == size) & (local.spins >= LEAST_SPINS)]
        error = np.sqrt(seen.probability_exact * (1 - seen.probability_exact) / seen.spins)
        conditionals.errorbar(seen.reduced_field, seen.up / seen.spins, error, **style)
    fields = np.linspace(-1, 1, 200) * max(local.reduced_field.abs().max(), 1)
    conditionals.plot(fields, (1 + np.tanh(fields)) / 2, color="0.3", linewidth=1, label="exact")
    conditionals.legend()
    distances.axhspan(-2, 2, color="0.93", zorder=0)
    kind = "weighted" if "weighted" in result.tables else "data"
    distances.set(
        xlabel="stated temperature", ylabel=f"({kind} - exact) / error", title="Against the exact solution"
    )
    marks = [
        Line2D([], [], color="0.3", marker="o", linestyle="", fillstyle=fill) for fill in ("full", "none")
    ]
    distances.legend(marks, ["energy", "specific heat"])
    fitted.set(
        xlabel="stated temperature", ylabel="fitted - stated temperature", title="The temperature that fits"
    )
    fitted.legend()
    for axes in distances, fitted:
        axes.set_xlim(0.95 * table.temperature.min(), 1.05 * table.temperature.max())
    fitted.axhline(0, color="0.3", linewidth=1)
    conditionals.set(
        xlabel="J x sum of the neighbours / T", ylabel="share of spins up", title="Local conditionals"
    )
    figure.suptitle(f"Audit of {table.samples.sum():,} rows: {result.status}")
    return figure


def draw_identities(result: Result) -> Figure:
    table = result.tables["identities"]
    figure = Figure(figsize=(8, 4), dpi=DPI, layout="tight")
    axes = figure.subplots()
    axes.axvspan(-2, 2, color="0.93", zorder=0)
    axes.plot(table.residual / table.residual_err, table.identity.astype(str), "o", color=OKABE_ITO[0])
    axes.set(
        xlabel="residual / error", ylabel="Schwinger-Dyson identity for", title=f"Audit: {result.status}"
    )
    return figure
