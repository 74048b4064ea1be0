"""The panel that shows how the peaks of several sizes lead to Tc."""

import numpy as np
from matplotlib.axes import Axes

from latticebench import Result
from latticebench.statistics.metric import with_error
from latticebench_tasks.shared.style import CRITICAL_LINE, size_styles


def draw_extrapolation(axes: Axes, result: Result, exact: float | None) -> None:
    peaks, critical = result.tables["peaks"], result.metrics["critical_temperature"]
    for size, style in size_styles(peaks["size"]).items():
        (row,) = peaks[peaks["size"] == size].itertuples()
        axes.errorbar(1 / size, row.peak_temperature, row.peak_temperature_err, capsize=2, **style)
    inverse_sizes = np.linspace(0, 1 / peaks["size"].iloc[0], 50)
    betas = np.linspace(1 / critical.value, 1 / peaks.fitted_peak_temperature.iloc[0], 50)
    axes.plot(inverse_sizes, 1 / betas, color="0.3", linewidth=1, label="1/T linear in 1/L")
    label = f"$T_c$ = {with_error(*critical)}"
    axes.errorbar(0, *critical, color="black", marker="*", capsize=2, linestyle="", label=label)
    if exact:
        axes.axhline(exact, **CRITICAL_LINE, label=f"exact for Ising: {exact:.4f}")
    axes.set(xlabel="1 / L", ylabel="temperature of the peak", title="Extrapolation")
    axes.legend()
