"""Ising samples of a generative model q, weighted by exp(-E/T) / q."""

import math
from typing import Any

import numpy as np

from latticebench.checks import Check, Status
from latticebench.evidence.equilibrium import Evidence
from latticebench.sampling.model import LatticeModel, Series
from latticebench.sampling.observables import NAMES, Levels, Moments
from latticebench.sampling.rare_events import excitation_errors
from latticebench.statistics.autocorrelation import Mean
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.significance import likelihood_ratio, student
from latticebench.statistics.weights import Weights

CHECKS = 6
SINGLE_PRECISION = 1e-6  # Of a log-probability, which is seldom computed with more.


def weighted_estimates(model: LatticeModel, series: Series, weights: Weights) -> dict[str, Metric]:
    """One sample more or less bounds each error from below, as when q is exact or nothing fluctuates."""
    absolute = np.abs(series["magnetization"])
    origin = series["energy"].mean()
    energy = weights.averages(series["energy"] - origin)
    variance = weights.averages((series["energy"] - origin) ** 2) - energy**2
    magnetic = (weights.averages(absolute**power) for power in (1, 2, 4))
    moments = Moments(model.sites, model.temperature, origin + energy, variance, *magnetic)
    excited = excitation_errors(model, moments, 1 / weights.heaviest)
    least = {"log_z": weights.heaviest} | {name: np.ravel(shifts)[0] for name, shifts in excited.items()}
    estimates = {}
    for name, values in ({"log_z": weights.log_mean()} | moments.observables()).items():
        value, error = weights.metric(values)
        estimates[name] = Metric(value, max(error, float(least[name])))
    return estimates


def weigh(
    model: LatticeModel, levels: Levels | None, series: Series, weights: Weights, alarm: float
) -> tuple[dict[str, Any], list[Check]]:
    """Return a row of the table `weighted`, and its checks."""
    log_z = model.log_partition_function()
    expected = model.exact_values() | ({} if log_z is None else {"log_z": log_z})
    estimates = weighted_estimates(model, series, weights) if weights.trusted else {}
    row: dict[str, Any] = {"size": model.rows, "temperature": model.temperature}
    row |= {"effective_fraction": weights.fraction, "ess": weights.ess, "trusted": weights.trusted}
    for name in "log_z", *NAMES:
        row[name], row[f"{name}_err"] = estimates.get(name, (math.nan, math.nan))
        row[f"{name}_exact"] = expected.get(name, math.nan)
    checks = [weights.overlap(f"overlap, {model}")]

    def verdict(name: str, found: str, p_value: float) -> Check:
        evidence = Evidence(f"weighted {name}, {model}", f"{found} against {expected[name]:.8g}", p_value)
        return evidence.verdict(alarm / CHECKS)

    if levels is None or log_z is None:
        reason = "Kaufman's solution is out of reach"
        return row, [*checks, Check(f"weighted log_z, {model}", Status.UNSUPPORTED, reason)]
    if not weights.trusted:
        # However poor q is, the mean weight passes k Z with a chance below 1 / k (Markov's inequality).
        found = weights.top + math.log(weights.values.mean())
        normalised = verdict("log_z", f"q cannot be normalised: {found:.8g}", math.exp(min(log_z - found, 0)))
        return row, [*checks, normalised] if normalised.status == Status.FAIL else checks

    samples, freedom = len(weights.values), weights.blocks - 1
    error = math.hypot(estimates["log_z"].error, SINGLE_PRECISION * log_z)
    p_values = {"log_z": student(Mean(estimates["log_z"].value - log_z, error, 1, freedom))}
    for name, term in levels.terms.items():
        value, error = estimates[name]
        spread = float(levels.probabilities @ (term - levels.values[name]) ** 2)
        effective = min(weights.ess, spread / error**2) if spread and error else weights.ess
        observed = Mean(value, math.nan, samples / max(effective, 1.0), freedom)
        p_values[name] = likelihood_ratio(term, levels.probabilities, observed, samples)
    return row, checks + [verdict(name, with_error(*estimates[name]), p) for name, p in p_values.items()]
