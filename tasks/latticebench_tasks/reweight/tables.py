"""The table `reweighted`, in which an untrusted target has no numbers."""

import numpy as np
import pandas as pd

from latticebench.ising.observables import NAMES
from latticebench.spins.model import Model
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.reweight.histograms import Histograms, Source

DEFAULT_TARGETS = 49


def default_targets(sources: list[Source], axis: str) -> Floats:
    """Across the sources, or about a single one as far as moves the energy by its standard deviation."""
    low, high = min(source.value for source in sources), max(source.value for source in sources)
    if low == high:
        spread, temperature = max(source.energies.std() for source in sources), sources[0].model.temperature
        reach = temperature / max(spread / low if axis == "temperature" else spread, 4)
        low, high = low - reach, high + reach
    return np.array([float(f"{value:.7g}") for value in np.linspace(low, high, DEFAULT_TARGETS)])


def reweighted(runs: list[Histograms], targets: Floats) -> pd.DataFrame:
    """Each target comes from the run of sources that serves it best."""
    found, model = [run.at(targets) for run in runs], runs[0].model
    best = (
        np.argmax([np.log1p(one.ess) + 1000 * one.trusted for one in found], axis=0),
        np.arange(len(targets)),
    )
    trusted = np.array([one.trusted for one in found])[best]
    table = {"size": model.rows, "temperature": targets, "coupling": model.coupling}
    if isinstance(model, Model):
        table = {"model": model.name, "size": model.rows, **model.parameters}
    table |= {runs[0].axis: targets, "trusted": trusted}
    table["ess"] = np.array([one.ess for one in found])[best]
    for name in *NAMES, "free_energy_difference":
        table[name] = np.where(trusted, np.array([one.estimates[name][0] for one in found])[best], np.nan)
        table[f"{name}_err"] = np.where(trusted, np.array([one.errors[name] for one in found])[best], np.nan)
    table[f"reference_{runs[0].axis}"] = np.array([run.first for run in runs])[best[0]]
    return pd.DataFrame(table)
