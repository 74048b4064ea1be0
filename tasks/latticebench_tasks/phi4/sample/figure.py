"""One field, and the distributions of the magnetisation and the action."""

from matplotlib.figure import Figure

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench_tasks.shared.style import DPI, OKABE_ITO


def draw_field(result: Result) -> Figure:
    assert result.ensemble is not None
    field, series = result.arrays["last_field"]["field"], result.ensemble.series()
    figure = Figure(figsize=(13, 4), dpi=DPI, layout="tight")
    picture, *histograms = figure.subplots(1, 3)
    reach = abs(field).max()
    figure.colorbar(picture.imshow(field, cmap="RdBu_r", vmin=-reach, vmax=reach), label=r"$\phi$")
    picture.set(xlabel="column", ylabel="row", title="One sample")
    for axes, name, label in zip(
        histograms, ("magnetization", "action"), ("magnetisation", "action"), strict=True
    ):
        axes.hist(series[name], bins=60, density=True, color=OKABE_ITO[0])
        axes.locator_params(axis="x", nbins=5)
        axes.set(
            xlabel=f"{label} per site", ylabel="density", title=f"mean {with_error(*result.metrics[name])}"
        )
    return figure
