"""Figure 6 of Bachtis's paper, some reconstructions, and the course of the training."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from latticebench import Result
from latticebench_tasks.shared.gallery import show
from latticebench_tasks.shared.style import CRITICAL_LINE, DPI, OKABE_ITO

MOST_FEATURES = 36


def picture_grid(rows: int, columns: int, picture: Any) -> tuple[Figure, Any]:
    """Make a figure with a grid of axes, each shaped to hold a picture like this one."""
    height = np.clip(picture.shape[0] / picture.shape[1], 0.3, 2)
    figure = Figure(figsize=(max(1.7 * columns, 5), 1.7 * height * rows + 0.5), dpi=DPI, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def draw_features(features: Any) -> Figure:
    count = min(len(features), MOST_FEATURES)
    columns = math.ceil(math.sqrt(count))
    figure, grid = picture_grid(math.ceil(count / columns), columns, features[0])
    for axes, feature in zip(grid.flat, features[:count], strict=False):
        reach = np.quantile(np.abs(feature), 0.995)
        show(axes, feature, -reach, reach)
    for axes in grid.flat[count:]:
        axes.remove()
    figure.suptitle(
        f"$w_{{ij}}$ for {count} of the {len(features)} hidden units"
        if count < len(features)
        else "$w_{ij}$ for each hidden unit"
    )
    return figure


def draw_reconstructions(pictures: dict[str, Any]) -> Figure:
    examples = pictures["examples"]
    figure, grid = picture_grid(2, len(examples) + 1, examples[0])
    rows = {"data": examples, "reconstructed": pictures["reconstructions"]}
    for row, (label, shown) in zip(grid, rows.items(), strict=True):
        for axes, picture in zip(row, [*shown, pictures["mean"]], strict=True):
            show(axes, picture, examples.min(), examples.max())
        row[0].set_ylabel(label)
    grid[0, -1].remove()
    grid[1, -1].set_xlabel("the mean image")
    return figure


def draw_history(result: Result) -> Figure:
    history = result.tables["history"]
    figure = Figure(figsize=(6, 4.2), dpi=DPI, layout="tight")
    axes = figure.subplots()
    axes.plot(
        history.epoch, history.reconstruction_error, "o", markersize=4, color=OKABE_ITO[0], label="network"
    )
    axes.axhline(1, **CRITICAL_LINE, label="mean image")
    title = "Converged" if result.checks[0].status == "pass" else "Not converged"
    axes.set(xlabel="epoch", ylabel="squared error of reconstruction", yscale="log", title=title)
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return figure
