"""Samples of a generative model q, weighted by exp(-E/T) / q."""

import math
from typing import Any

import numpy as np

from latticebench.checks import Check, Status
from latticebench.ising import kaufman
from latticebench.ising.exact import exact_values
from latticebench.ising.observables import NAMES, from_sums, powers, smallest_event
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import likelihood_ratio, student
from latticebench.statistics.weights import Weights
from latticebench_tasks.audit.equilibrium import Examination

CHECKS = 6
SINGLE_PRECISION = 1e-6  # Of a log-probability, which is seldom computed with more.


def weigh(plain: Examination, log_q: Floats, alarm: float) -> tuple[dict[str, Any], list[Check]]:
    """The row of the table `weighted`, and its checks."""
    model, samples, exact = plain.model, plain.split.samples, plain.exact
    exponents = -model.energy(plain.unlike) * model.sites / model.temperature - log_q
    weights = Weights(exponents, plain.split, plain.whole.tau, plain.whole.distant)
    ess, heaviest, blocks, trusted = weights.ess, weights.heaviest, weights.blocks, weights.trusted
    expected = exact_values(model) | ({"log_z": kaufman.log_partition_function(model)} if exact else {})

    row = {
        "size": model.rows,
        "temperature": model.temperature,
        "effective_fraction": weights.fraction,
        "ess": ess,
        "trusted": trusted,
    }
    for name in "log_z", *NAMES:
        row |= {name: math.nan, f"{name}_err": math.nan, f"{name}_exact": expected.get(name, math.nan)}
    checks = [weights.overlap(f"overlap, {model}")]

    def verdict(name: str, p_value: float, found: str) -> Check:
        status = Status.PASS if p_value >= alarm / CHECKS else Status.FAIL
        return Check(f"weighted {name}, {model}", status, f"{found} against {expected[name]:.8g}", p_value)

    if not trusted:
        # However poor q is, the mean weight passes k Z with a chance below 1 / k (Markov's inequality).
        log_z = weights.top + math.log(weights.values.mean())
        if exact and (bound := math.exp(min(expected["log_z"] - log_z, 0))) < alarm / CHECKS:
            checks.append(verdict("log_z", bound, f"q cannot be normalised: {log_z:.8g}"))
        return row, checks

    origin = float(plain.unlike.mean())
    sums = [weights.sums(weights.values * power) for power in powers(model, plain.unlike - origin, plain.up)]
    estimates = from_sums(model, np.array(sums), origin, model.temperature) | {"log_z": weights.log_mean()}
    for name, values in estimates.items():
        # One sample more or less bounds the error from below, as when q is exact or nothing fluctuates.
        least = heaviest * (1 if name == "log_z" else smallest_event(model, name))
        row[name], error = weights.metric(values)
        row[f"{name}_err"] = max(error, least)
    if exact is None:
        return row, [
            *checks,
            Check(f"weighted log_z, {model}", Status.UNSUPPORTED, "Kaufman's solution is out of reach"),
        ]

    error = math.hypot(row["log_z_err"], SINGLE_PRECISION * expected["log_z"])
    p_values = {"log_z": student(Mean(row["log_z"] - expected["log_z"], error, 1, blocks - 1))}
    for name, term in exact.terms.items():
        spread = float(exact.probabilities @ (term - exact.probabilities @ term) ** 2)
        effective: float = min(ess, spread / row[f"{name}_err"] ** 2) if spread else ess
        observed = Mean(row[name], math.nan, samples / max(effective, 1.0), blocks - 1)
        p_values[name] = likelihood_ratio(term, exact.probabilities, observed, samples)
    return row, checks + [
        verdict(name, p, with_error(row[name], row[f"{name}_err"])) for name, p in p_values.items()
    ]
