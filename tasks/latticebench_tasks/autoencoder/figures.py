"""The latent variable against the magnetisation and the temperature, and what the networks learned."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latticebench import Result
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench_tasks.shared.peak_figure import draw_extrapolation
from latticebench_tasks.shared.style import DPI, SCATTERED_SAMPLES, mark_critical, size_styles

CURVES = {
    "z1": (r"$\langle|z_1|\rangle$", "The latent variable"),
    "susceptibility": ("$L^2$ var |q| / T, for the decoded order q", "Its susceptibility"),
}


def draw_samples(panels: list[Axes], result: Result) -> None:
    """Plot z1 against the magnetisation, and z2 against z1 if there is a second panel."""
    table = result.tables["latent"]
    size = table["size"].max()
    arrays = result.arrays["latent"]
    shown = np.random.default_rng(0).permutation(len(arrays[f"latent_{size}"]))[:SCATTERED_SAMPLES]
    temperatures = arrays[f"temperature_{size}"][shown]
    colours = {"c": temperatures, "cmap": "viridis"} if np.ptp(temperatures) > 0 else {}
    values = [arrays[f"magnetization_{size}"][shown], *arrays[f"latent_{size}"][shown].T]
    labels = ["staggered magnetisation" if table.coupling[0] < 0 else "magnetisation", "$z_1$", "$z_2$"]
    for n, axes in enumerate(panels):
        dots = axes.scatter(values[n], values[n + 1], s=4, linewidths=0, **colours)
        axes.set(xlabel=labels[n], ylabel=labels[n + 1], title=f"Samples of L = {size}")
        if colours:
            axes.figure.colorbar(dots, ax=axes, label="temperature")


def draw_latent(result: Result) -> Figure:
    """Plot the samples' latent variables and, where there is a scan, their curves and the fit for Tc."""
    table = result.tables["latent"]
    critical = CRITICAL_TEMPERATURE * abs(table.coupling[0])
    units = 2 if "z2" in table else 1
    curves = CURVES if table.temperature.nunique() > 1 else {}
    count = units + len(curves)
    if "critical_temperature" in result.metrics:
        count += 1
    rows = 2 if count > 3 else 1
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(5.4 * columns, 4.2 * rows), dpi=DPI, layout="tight")
    panels = [figure.add_subplot(rows, columns, n + 1) for n in range(count)]
    draw_samples(panels[:units], result)
    for axes, (name, (label, title)) in zip(panels[units:], curves.items(), strict=False):
        for size, own in table.groupby("size"):
            style = size_styles(table["size"])[size]
            axes.errorbar(own.temperature, own[name], own[f"{name}_err"], label=f"L = {size}", **style)
        mark_critical(axes, critical, table.temperature.min(), table.temperature.max())
        axes.set(xlabel="temperature", ylabel=label, title=title)
        axes.legend()
    if "critical_temperature" in result.metrics:
        draw_extrapolation(panels[-1], result, critical)
    return figure


def draw_training(result: Result) -> Figure:
    """Plot the loss of each size, and the pattern that each latent unit of the largest size decodes to."""
    history, weights = result.tables["history"], result.arrays["weights"]
    size = history["size"].max()
    patterns = size * weights[f"w3_{size}"].T @ weights[f"w4_{size}"]
    figure = Figure(figsize=(5.4 + 4.6 * len(patterns), 4.2), dpi=DPI, layout="tight")
    course, *pictures = figure.subplots(1, 1 + len(patterns))
    for side, style in size_styles(history["size"]).items():
        own = history[history["size"] == side]
        course.plot(own.epoch, own.loss, color=style["color"], label=f"L = {side}")
    course.set(xlabel="epoch", ylabel="squared error of a spin", title="Training")
    course.legend()
    for number, (axes, pattern) in enumerate(zip(pictures, patterns, strict=True), 1):
        reach = np.abs(pattern).max()
        figure.colorbar(axes.imshow(pattern.reshape(size, size), cmap="RdBu_r", vmin=-reach, vmax=reach))
        axes.set(xticks=[], yticks=[], title=f"The spins' response to $z_{number}$, L = {size}")
    return figure
