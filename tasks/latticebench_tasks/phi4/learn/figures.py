"""Both halves of figure 5 of Bachtis's paper, the course of the fit, and the learned couplings."""

from typing import Any

from matplotlib.figure import Figure

from latticebench import Result
from latticebench_tasks.shared.gallery import show
from latticebench_tasks.shared.style import CRITICAL_LINE, DPI, OKABE_ITO


def draw_history(result: Result) -> Figure:
    history, values = result.tables["history"], result.tables["distribution"]
    figure = Figure(figsize=(11, 4.2), dpi=DPI, layout="tight")
    course, density = figure.subplots(1, 2)
    course.plot(
        history.epoch, history.mismatch, "o", markersize=4, color=OKABE_ITO[0], label="model against data"
    )
    course.plot(
        history.epoch, history.noise, color=OKABE_ITO[1], drawstyle="steps-mid", label="sampling noise"
    )
    title = "Converged" if result.checks[0].status == "pass" else "Not converged"
    course.set(xlabel="epoch", ylabel="rms mismatch of the terms, in widths", yscale="log", title=title)
    course.locator_params(axis="x", integer=True)
    course.legend()
    density.fill_between(values.phi, values.data, color="0.8", label="data")
    density.plot(values.phi, values.model, color=OKABE_ITO[0], label="learned action")
    density.set(xlabel=r"$\phi$", ylabel="density", title="The values at all sites")
    density.legend()
    return figure


def draw_couplings(arrays: dict[str, Any]) -> Figure:
    """Against the true ones where those are known, and otherwise as maps."""
    found, errors = arrays["couplings"], arrays.get("coupling_errors", {})
    if "truth" in arrays:
        figure = Figure(figsize=(14, 3.8), dpi=DPI, layout="tight")
        for axes, name in zip(figure.subplots(1, 4), "wabr", strict=True):
            true, bars = arrays["truth"][name].ravel(), errors[name].ravel() if errors else None
            axes.errorbar(true, found[name].ravel(), bars, fmt=".", color=OKABE_ITO[0], linewidth=0.8)
            axes.axline((true[0], true[0]), slope=1, **CRITICAL_LINE)
            axes.set(xlabel=f"true {name}", ylabel=f"learned {name}")
        return figure
    maps = {"w, right": found["w"][0], "w, down": found["w"][1], **{name: found[name] for name in "abr"}}
    wide = found["a"].shape[1] > 2 * found["a"].shape[0]
    figure = Figure(figsize=(8, 9) if wide else (15, 3), dpi=DPI, layout="constrained")
    for axes, (name, values) in zip(
        figure.subplots(*((5, 1) if wide else (1, 5))), maps.items(), strict=True
    ):
        figure.colorbar(axes.imshow(values, cmap="viridis"), ax=axes, shrink=0.8)
        axes.set(title=name, xticks=[], yticks=[])
    return figure


def draw_sweeps(arrays: dict[str, Any]) -> Figure:
    example = arrays["example"]
    height = min(max(example.shape[0] / example.shape[1], 0.3), 2)
    figure = Figure(figsize=(13, 2.5 * height + 0.6), dpi=DPI, layout="constrained")
    titles = ["data", "random start", *(f"{n} sweep" + "s" * int(n > 1) for n in arrays["sweeps"][1:])]
    for axes, title, picture in zip(figure.subplots(1, 5), titles, [example, *arrays["fields"]], strict=True):
        show(axes, picture, example.min(), example.max())
        axes.set_title(title)
    return figure
