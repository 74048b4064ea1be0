"""Receptive fields, their centres, one sample layer by layer, and the training curves."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from latticebench import Result
from latticebench.rbm.stack import RbmStack
from latticebench_tasks.rbm_rg import geometry
from latticebench_tasks.shared.style import DPI, MARKERS, OKABE_ITO

UNITS_PICTURED = 8


def count_units(fields: Any) -> str:
    return "1 unit" if len(fields) == 1 else f"{len(fields)} units"


def show(axes: Axes, values: Any, title: str = "") -> Any:
    axes.set(xticks=[], yticks=[], title=title)
    return axes.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")


def draw_fields(result: Result) -> Figure:
    stack = RbmStack.load(result)
    illustration = result.arrays["illustration"]
    rows = {
        f"layer {n}\n{count_units(fields)}": fields for n, fields in enumerate(geometry.pictures(stack), 1)
    }
    if "control_w1" in illustration:
        rows["control:\nsites shuffled"] = illustration["control_w1"].T.reshape(
            -1, *illustration["sample"].shape
        )
    count = min(UNITS_PICTURED, max(stack.units[1:]))
    figure = Figure(figsize=(max(1.3 * count + 1.6, 5), 1.3 * len(rows) + 0.5), dpi=DPI, layout="constrained")
    grid = figure.subplots(len(rows), count, squeeze=False)
    for line, (label, fields) in zip(grid, rows.items(), strict=True):
        for axes, field in zip(line, fields, strict=False):
            image = show(axes, field / (np.abs(field).max() or 1))
        for axes in line[len(fields) :]:
            axes.set_axis_off()
        line[0].set_ylabel(label)
    figure.colorbar(image, ax=grid, label="weight / largest", shrink=0.8)
    figure.suptitle("Receptive fields of each layer's first units")
    return figure


def draw_centres(result: Result) -> Figure:
    """Mark each unit's centre, with a circle round half of its squared weight."""
    layers = geometry.pictures(RbmStack.load(result))
    figure = Figure(figsize=(3.6 * len(layers), 3.9), dpi=DPI, layout="constrained")
    (panels,) = figure.subplots(1, len(layers), squeeze=False)
    for number, (axes, fields) in enumerate(zip(panels, layers, strict=True), 1):
        size = fields.shape[1]
        widths = 2 * geometry.radii(fields)
        widths[widths > size / 2] = 0  # Such a unit is not local, and its circle would hide the others.
        places = (geometry.centres(fields)[:, ::-1] + 0.5) % size - 0.5
        style: dict[str, Any] = {
            "facecolors": "none",
            "edgecolors": OKABE_ITO[0],
            "linewidths": 0.6,
            "alpha": 0.6,
        }
        axes.add_collection(
            EllipseCollection(
                widths, widths, 0, units="xy", offsets=places, offset_transform=axes.transData, **style
            )
        )
        axes.plot(*places.T, ".", color=OKABE_ITO[1], markersize=3)
        axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5), xlabel="column", ylabel="row", aspect=1)
        axes.set_title(f"layer {number}: {count_units(fields)}")
    return figure


def draw_coarse_graining(result: Result) -> Figure:
    """Show one sample, its spins in each layer, and the sample rebuilt from those.

    Units come in no order, so each site takes the spin of the unit that is centred nearest to it.
    """
    stack = RbmStack.load(result)
    sample = result.arrays["illustration"]["sample"]
    pattern = result.arrays["illustration"]["ground_state"]
    size = len(sample)
    count = len(stack.machines)
    figure = Figure(figsize=(2.4 * count + 3.4, 5.2), dpi=DPI, layout="constrained")
    grid = figure.subplots(2, count + 1)
    upper, lower = grid
    image = show(upper[0], sample, f"sample, {size} x {size}")
    lower[0].set_axis_off()
    sites = np.indices(sample.shape).transpose(1, 2, 0)
    layers = zip(geometry.pictures(stack), stack.coarse_grain(sample), strict=True)
    for number, (fields, spins) in enumerate(layers, 1):
        _, nearest = KDTree(geometry.centres(fields), boxsize=size).query(sites)
        oriented = spins * geometry.orientations(fields * pattern)
        show(upper[number], oriented[nearest] * pattern, f"layer {number}: {count_units(fields)}")
        rebuilt = stack.reconstruct(spins, number).reshape(sample.shape)
        show(lower[number], rebuilt, f"rebuilt from layer {number}")
    figure.colorbar(image, ax=grid, label="spin, or its mean", shrink=0.7)
    return figure


def draw_training(result: Result) -> Figure:
    """Plot each layer's learning curve, and the small machine's distance from an exact RG step."""
    figure = Figure(figsize=(10, 4), dpi=DPI, layout="tight")
    left, right = figure.subplots(1, 2)
    for n, ((control, layer), rows) in enumerate(result.tables["history"].groupby(["control", "layer"])):
        style: dict[str, Any] = {
            "color": OKABE_ITO[n % len(OKABE_ITO)],
            "marker": MARKERS[n % len(MARKERS)],
            "markersize": 3,
        }
        label, line = ("control", "--") if control else (f"layer {layer}", "-")
        left.errorbar(
            rows.epoch,
            rows.pseudo_likelihood,
            rows.pseudo_likelihood_err,
            label=label,
            linestyle=line,
            **style,
        )
    left.axhline(-math.log(2), color="0.6", linestyle=":", label="a coin")
    left.set(ylabel="log pseudo-likelihood per unit", title="Held-out samples")
    mapping = result.tables["mapping"]
    right.plot(mapping.epoch, mapping.kl, "o-", color=OKABE_ITO[0], markersize=3, label="KL divergence")
    right.plot(
        mapping.epoch,
        mapping.trace_violation,
        "s-",
        color=OKABE_ITO[1],
        markersize=3,
        label=r"rms of Tr$_h\,e^T - 1$",
    )
    right.set(yscale="log", ylabel="distance from an exact RG step", title="3 x 3 lattice, by enumeration")
    for axes in left, right:
        axes.set_xlabel("epoch")
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    return figure
