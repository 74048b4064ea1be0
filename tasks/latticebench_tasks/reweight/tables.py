"""The table `reweighted`, in which an untrusted target has no numbers."""

from typing import Any

import numpy as np
import pandas as pd

from latticebench.results.ensemble import shape_facts
from latticebench.sampling.observables import NAMES
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.reweight.histograms import Histograms
from latticebench_tasks.reweight.sources import Source

DEFAULT_TARGETS = 49


def default_targets(sources: list[Source]) -> Floats:
    """Spread targets across the sources, or about a single one as far as moves it by a standard deviation."""
    low, high = min(source.value for source in sources), max(source.value for source in sources)
    if low == high:
        spread = max(source.conjugates.std() for source in sources)
        if sources[0].axis == "temperature":
            spread /= low
        reach = sources[0].model.temperature / max(spread, 4)
        low, high = low - reach, high + reach
    return np.array([float(f"{value:.7g}") for value in np.linspace(low, high, DEFAULT_TARGETS)])


def reweighted(runs: list[Histograms], targets: Floats) -> pd.DataFrame:
    """Tabulate the targets, each from the run of sources that serves it best."""
    model, axis = runs[0].model, runs[0].axis
    found = [run.at(targets) for run in runs]
    best_run = np.argmax([np.log1p(one.ess) + 1000 * one.trusted for one in found], axis=0)

    def best(by_run: list[Any]) -> Any:
        return np.array(by_run)[best_run, np.arange(len(targets))]

    trusted = best([one.trusted for one in found])
    table = {"model": model.name, **shape_facts(model.shape), **model.parameters, axis: targets}
    table |= {"trusted": trusted, "ess": best([one.ess for one in found])}
    for name in *NAMES, "free_energy_difference":
        table[name] = np.where(trusted, best([one.estimates[name][0] for one in found]), np.nan)
        table[f"{name}_err"] = np.where(trusted, best([one.errors[name] for one in found]), np.nan)
    table[f"reference_{axis}"] = np.array([run.first for run in runs])[best_run]
    return pd.DataFrame(table)
