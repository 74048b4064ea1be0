"""The spectrum, the weight vectors, and figures 2 to 5 of Luo's essay."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latticebench import Result
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.statistics.metric import with_error
from latticebench_tasks.pca.blume_capel import ORDER_EXPONENT, first_order, known_transition
from latticebench_tasks.sample.parameters import scanned
from latticebench_tasks.shared.style import AXES, CRITICAL_LINE, DPI, curves, size_styles, title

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
    images = {f"L = {size}": size * arrays[f"weights_{size}"][:count] for size in sizes}
    if arrays[f"weights_{sizes[0]}"].ndim == 4:
        images = {
            f"{label}, {part}": both[:, n]
            for label, both in images.items()
            for n, part in enumerate(["cos", "sin"])
        }
    figure = Figure(figsize=(1.7 * count + 1.6, 1.7 * len(images) + 0.8), dpi=DPI, layout="constrained")
    grid = figure.subplots(len(images), count, squeeze=False)
    reach = max(np.abs(own).max() for own in images.values())
    for row, (label, own) in zip(grid, images.items(), strict=True):
        for axes, weights in zip(row, own, strict=False):
            image = axes.imshow(weights, cmap="RdBu_r", vmin=-reach, vmax=reach)
        row[0].set_ylabel(label)
    for number, axes in enumerate(grid.flat):
        axes.set(xticks=[], yticks=[], title=f"component {number + 1}" if number < count else "")
    figure.colorbar(image, ax=grid, label="weight x L", shrink=0.8)
    return figure


def draw_samples(axes: Axes, size: int, arrays: dict[str, Any], axis: str) -> None:
    projections, temperatures = arrays[f"projections_{size}"], arrays[f"{axis}_{size}"]
    some = np.random.default_rng(0).permutation(len(projections))[:POINTS]
    two = projections.shape[1] > 1
    colours: dict[str, Any] = {"c": temperatures[some], "cmap": "viridis"} if np.ptp(temperatures) > 0 else {}
    dots = axes.scatter(
        projections[some, 0], projections[some, 1] if two else some, s=4, linewidths=0, **colours
    )
    axes.set(xlabel="$p_1$", ylabel="$p_2$" if two else "sample", title=f"Samples of L = {size}")
    if colours:
        axes.figure.colorbar(dots, ax=axes, label=AXES[axis])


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
    axis, model = scanned(table), table.model[0] if "model" in table else None
    titles = {
        "p1": ("First component", r"$\langle|p_1|\rangle$ / L"),
        "p2_subspace": ("Second component", r"$\langle|p_2|\rangle$ / L, over components 2 to 5"),
    }
    if "p_pair" in table:
        titles = {"p_pair": ("First two components", r"$\langle(p_1^2 + p_2^2)^{1/2}\rangle$ / L")}
    if model == "blume-capel" and table["size"].nunique() > 1 and not first_order(table, axis):
        factor = table["size"] ** ORDER_EXPONENT
        table = table.assign(scaled=table.p1 * factor, scaled_err=table.p1_err * factor)
        titles["scaled"] = "First component, scaled", r"$L^{1/8} \langle|p_1|\rangle$ / L"
    shown = [name for name in titles if name in table and table[axis].nunique() > 1]
    known = None if model else CRITICAL_TEMPERATURE * abs(table.coupling[0])
    if axis == "crystal_field" and (found := known_transition(table)):
        known = found[0]
    count = 1 + len(shown) + (bool(result.metrics) and "peaks" in result.tables)
    rows, columns = (2, 2) if count == 4 else (1, count)
    figure = Figure(figsize=(5.4 * columns, 4.2 * rows), dpi=DPI, layout="tight")
    panels = iter(figure.subplots(rows, columns, squeeze=False).flat)
    draw_samples(next(panels), table["size"].max(), result.arrays["components"], axis)
    for name, axes in zip(shown, panels, strict=False):
        for label, style, own in curves(table, axis):
            axes.errorbar(own[axis], own[name], own[f"{name}_err"], label=label, **style)
        if known is not None and table[axis].min() < known < table[axis].max():
            axes.axvline(known, **CRITICAL_LINE, label=model and f"known: {known:g}")
        axes.set(xlabel=AXES[axis], title=titles[name][0], ylabel=titles[name][1])
        axes.locator_params(axis="x", nbins=7)
        axes.legend()
    for axes in panels:
        draw_extrapolation(axes, result, known or 0)
    if model:
        place = "".join(f": transition at {with_error(*metric)}" for metric in result.metrics.values())
        figure.suptitle(title(model, table, axis) + ", spins squared" * result.params["squared"] + place)
    return figure
