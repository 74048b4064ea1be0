"""The spectrum, the weight vectors, and figures 2 to 5 of Luo's essay."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latticebench import Result
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.notation import with_error
from latticebench_tasks.style import CRITICAL_LINE, DPI, mark_critical, size_styles

IMAGES = 6
SIZES_PICTURED = 6
POINTS = 6000


def draw_spectrum(spectrum: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6, 4.2), dpi=DPI, layout="tight")
    axes = figure.subplots()
    for size, style in size_styles(spectrum["size"]).items():
        rows = spectrum[(spectrum["size"] == size) & (spectrum.explained_variance_ratio > 1e-12)]
        axes.plot(rows.component, rows.explained_variance_ratio, label=f"L = {size}", **style)
    axes.set(xlabel="component", ylabel="share of the variance", yscale="log", title="PCA spectrum")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return figure


def draw_weights(spectrum: pd.DataFrame, arrays: dict[str, Any]) -> Figure:
    sizes, count = sorted(set(spectrum["size"]))[-SIZES_PICTURED:], min(IMAGES, spectrum.component.max())
    figure = Figure(figsize=(1.7 * count + 1.6, 1.7 * len(sizes) + 0.8), dpi=DPI, layout="constrained")
    grid = figure.subplots(len(sizes), count, squeeze=False)
    reach = max(size * np.abs(arrays[f"weights_{size}"][:count]).max() for size in sizes)
    for row, size in zip(grid, sizes, strict=True):
        for axes, weights in zip(row, arrays[f"weights_{size}"], strict=False):
            image = axes.imshow(size * weights, cmap="RdBu_r", vmin=-reach, vmax=reach)
        row[0].set_ylabel(f"L = {size}")
    for number, axes in enumerate(grid.flat):
        axes.set(xticks=[], yticks=[], title=f"component {number + 1}" if number < count else "")
    figure.colorbar(image, ax=grid, label="weight x L", shrink=0.8)
    return figure


def draw_samples(axes: Axes, size: int, arrays: dict[str, Any]) -> None:
    projections, temperatures = arrays[f"projections_{size}"], arrays[f"temperature_{size}"]
    some = np.random.default_rng(0).permutation(len(projections))[:POINTS]
    two = projections.shape[1] > 1
    colours: dict[str, Any] = {"c": temperatures[some], "cmap": "viridis"} if np.ptp(temperatures) > 0 else {}
    dots = axes.scatter(
        projections[some, 0], projections[some, 1] if two else some, s=4, linewidths=0, **colours
    )
    axes.set(xlabel="$p_1$", ylabel="$p_2$" if two else "sample", title=f"Samples of L = {size}")
    if colours:
        axes.figure.colorbar(dots, ax=axes, label="temperature")


def draw_extrapolation(axes: Axes, result: Result, exact: float) -> None:
    peaks, critical = result.tables["peaks"], result.metrics["critical_temperature"]
    for size, style in size_styles(peaks["size"]).items():
        (row,) = peaks[peaks["size"] == size].itertuples()
        axes.errorbar(1 / size, row.peak_temperature, row.peak_temperature_err, capsize=2, **style)
    inverse = np.linspace(0, 1 / peaks["size"].iloc[0], 50)
    line = np.linspace(1 / critical.value, 1 / peaks.fitted_peak_temperature.iloc[0], 50)
    axes.plot(inverse, 1 / line, color="0.3", linewidth=1, label="1/T linear in 1/L")
    axes.errorbar(
        0,
        *critical,
        color="black",
        marker="*",
        capsize=2,
        linestyle="",
        label=f"$T_c$ = {with_error(*critical)}",
    )
    axes.axhline(exact, **CRITICAL_LINE, label=f"exact for Ising: {exact:.4f}")
    axes.set(xlabel="1 / L", ylabel="temperature of the peak", title="Extrapolation")
    axes.legend()


def draw_transition(result: Result) -> Figure:
    table = result.tables["projections"]
    titles = {
        "p1": r"$\langle|p_1|\rangle$ / L",
        "p2_subspace": r"$\langle|p_2|\rangle$ / L, over components 2 to 5",
    }
    curves = {
        name: title for name, title in titles.items() if name in table and table.temperature.nunique() > 1
    }
    count = 1 + len(curves) + ("critical_temperature" in result.metrics)
    rows, columns = (2, 2) if count == 4 else (1, count)
    figure = Figure(figsize=(5.4 * columns, 4.2 * rows), dpi=DPI, layout="tight")
    panels = iter(figure.subplots(rows, columns, squeeze=False).flat)
    draw_samples(next(panels), table["size"].max(), result.arrays["components"])
    for (name, label), title in zip(curves.items(), ["First component", "Second component"], strict=False):
        axes = next(panels)
        for size, style in size_styles(table["size"]).items():
            own = table[table["size"] == size]
            axes.errorbar(own.temperature, own[name], own[f"{name}_err"], label=f"L = {size}", **style)
        mark_critical(axes, table.coupling[0], table.temperature.min(), table.temperature.max())
        axes.set(xlabel="temperature", ylabel=label, title=title)
        axes.legend()
    for axes in panels:
        draw_extrapolation(axes, result, CRITICAL_TEMPERATURE * abs(table.coupling[0]))
    return figure
