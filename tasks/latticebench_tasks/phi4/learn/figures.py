"""Both halves of figure 5 of Bachtis's paper, the course of the fit, and the learned couplings."""

from typing import Any

from matplotlib.figure import Figure

from latticebench import Result
from latticebench_tasks.shared.gallery import show
from latticebench_tasks.shared.style import CRITICAL_LINE, DPI, OKABE_ITO


def draw_history(result: Result) -> Figure:
    """Plot the mismatch in each epoch, and the learned distribution of values beside the data's."""
    history = result.tables["history"]
    values = result.tables["distribution"]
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
    """Plot the learned couplings against the true ones where those are known, and otherwise as maps."""
    if "truth" in arrays:
        return draw_against_truth(arrays["couplings"], arrays.get("coupling_errors"), arrays["truth"])
    return draw_maps(arrays["couplings"])


def draw_against_truth(
    learned: dict[str, Any], errors: dict[str, Any] | None, truth: dict[str, Any]
) -> Figure:
    figure = Figure(figsize=(14, 3.8), dpi=DPI, layout="tight")
    for axes, name in zip(figure.subplots(1, 4), "wabr", strict=True):
        true = truth[name].ravel()
        bars = errors[name].ravel() if errors else None
        axes.errorbar(true, learned[name].ravel(), bars, fmt=".", color=OKABE_ITO[0], linewidth=0.8)
        axes.axline((true[0], true[0]), slope=1, **CRITICAL_LINE)
        axes.set(xlabel=f"true {name}", ylabel=f"learned {name}")
    return figure


def draw_maps(learned: dict[str, Any]) -> Figure:
    maps = {"w, right": learned["w"][0], "w, down": learned["w"][1]} | {name: learned[name] for name in "abr"}
    rows, columns = learned["a"].shape
    wide = columns > 2 * rows
    figure = Figure(figsize=(8, 9) if wide else (15, 3), dpi=DPI, layout="constrained")
    panels = figure.subplots(5, 1) if wide else figure.subplots(1, 5)
    for axes, (name, values) in zip(panels, maps.items(), strict=True):
        figure.colorbar(axes.imshow(values, cmap="viridis"), ax=axes, shrink=0.8)
        axes.set(title=name, xticks=[], yticks=[])
    return figure


def draw_sweeps(arrays: dict[str, Any]) -> Figure:
    """Show the example, and a random field after more and more sweeps of the learned action."""
    example = arrays["example"]
    height = min(max(example.shape[0] / example.shape[1], 0.3), 2)
    figure = Figure(figsize=(13, 2.5 * height + 0.6), dpi=DPI, layout="constrained")
    titles = ["data", "random start"]
    titles += ["1 sweep" if count == 1 else f"{count} sweeps" for count in arrays["sweeps"][1:]]
    for axes, title, picture in zip(figure.subplots(1, 5), titles, [example, *arrays["fields"]], strict=True):
        show(axes, picture, example.min(), example.max())
        axes.set_title(title)
    return figure
