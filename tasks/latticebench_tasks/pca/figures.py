"""The spectrum, the weight vectors, and figures 2 to 5 of Luo's essay."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench_tasks.pca.hu_singh_scalettar import findings_for
from latticebench_tasks.pca.tables import Curves
from latticebench_tasks.shared.peak_figure import draw_extrapolation
from latticebench_tasks.shared.scans import ScanTable
from latticebench_tasks.shared.style import CRITICAL_LINE, DPI, SCATTERED_SAMPLES, curve_styles, size_styles

IMAGES = 6
SIZES_PICTURED = 6
SINGLE: Curves = {
    "p1": ("First component", r"$\langle|p_1|\rangle$ / L"),
    "p2_subspace": ("Second component", r"$\langle|p_2|\rangle$ / L, over components 2 to 5"),
}
PAIRED: Curves = {"p_pair": ("First two components", r"$\langle(p_1^2 + p_2^2)^{1/2}\rangle$ / L")}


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
    sizes = sorted(set(spectrum["size"]))[-SIZES_PICTURED:]
    count = min(IMAGES, spectrum.component.max())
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


def draw_samples(axes: Axes, scan: ScanTable, arrays: dict[str, Any]) -> None:
    """Scatter some samples of the largest size, coloured by the parameter that is scanned."""
    size = scan.table["size"].max()
    projections = arrays[f"projections_{size}"]
    values = arrays.get(f"{scan.axis}_{size}", np.zeros(len(projections)))
    some = np.random.default_rng(0).permutation(len(projections))[:SCATTERED_SAMPLES]
    has_second = projections.shape[1] > 1
    colours: dict[str, Any] = {"c": values[some], "cmap": "viridis"} if np.ptp(values) > 0 else {}
    heights = projections[some, 1] if has_second else some
    dots = axes.scatter(projections[some, 0], heights, s=4, linewidths=0, **colours)
    axes.set(xlabel="$p_1$", ylabel="$p_2$" if has_second else "sample", title=f"Samples of L = {size}")
    if colours:
        axes.figure.colorbar(dots, ax=axes, label=scan.label)


def draw_curves(axes: Axes, scan: ScanTable, column: str, known: float | None) -> None:
    curves, along = list(scan.curves()), scan.table[scan.axis]
    for (label, rows), style in zip(curves, curve_styles(len(curves)), strict=True):
        axes.errorbar(rows[scan.axis], rows[column], rows[f"{column}_err"], label=label, **style)
    if known is not None and along.min() < known < along.max():
        axes.axvline(known, **CRITICAL_LINE, label=f"known: {known:.5g}")
    axes.set_xlabel(scan.label)
    axes.locator_params(axis="x", nbins=7)
    axes.legend()


def draw_transition(result: Result) -> Figure:
    scan = ScanTable(result.tables["projections"].copy())
    findings = findings_for(scan.model.name)
    known = findings.known_transition(scan)
    curves = (PAIRED if "p_pair" in scan.table else SINGLE) | findings.more_curves(scan)
    shown = [name for name in curves if name in scan.table and scan.table[scan.axis].nunique() > 1]
    extrapolated = bool(result.metrics) and "peaks" in result.tables
    count = 1 + len(shown) + int(extrapolated)
    rows, columns = (2, 2) if count == 4 else (1, count)
    figure = Figure(figsize=(5.4 * columns, 4.2 * rows), dpi=DPI, layout="tight")
    first, *panels = figure.subplots(rows, columns, squeeze=False).flat
    draw_samples(first, scan, result.arrays["components"])
    for name, axes in zip(shown, panels, strict=False):
        draw_curves(axes, scan, name, known)
        axes.set(title=curves[name][0], ylabel=curves[name][1])
    if extrapolated:
        draw_extrapolation(panels[-1], result, known)
    if "model" in scan.table:
        squared = ", values squared" if result.params["squared"] else ""
        place = "".join(f": transition at {with_error(*metric)}" for metric in result.metrics.values())
        figure.suptitle(scan.title + squared + place, parse_math=False)
    return figure
