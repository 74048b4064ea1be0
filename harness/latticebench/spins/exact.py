"""Exact values of the observables, and the checks of a sample."""

import numpy as np

from latticebench.checks import Check, Status
from latticebench.spins import enumeration
from latticebench.spins.model import Model
from latticebench.spins.observables import terms
from latticebench.spins.sampling import Sample
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import likelihood_ratio, skewed_student

TESTS_A_POINT = 12  # Five observables, the drift of up to six series, and the starts.
SHORTEST_JUDGED = 8  # Records in a chain, from which its memory can be set against its length.


def exact_values(model: Model) -> dict[str, float]:
    """Every observable on a small discrete lattice, and otherwise none."""
    if not enumeration.enumerable(model):
        return {}
    energy, absolute, weights = enumeration.distribution(model)
    return {name: float(weights @ term) for name, term in terms(model, energy, absolute, weights.dot).items()}


def check_mixing(sample: Sample, alarm: float) -> Check:
    """Whether the chains forgot their starts, and were long enough to tell."""
    check, (p_value, series) = sample.steady(alarm), sample.disagreement
    if p_value < alarm:
        detail = f"chains that began in different phases disagree on the {series}"
        return Check(check.name, Status.INCONCLUSIVE, detail, p_value)
    if check.status == Status.PASS and SHORTEST_JUDGED <= sample.whole.length < 4 * sample.memory.tau:
        return Check(
            check.name, Status.INCONCLUSIVE, "each chain stays near where it began: they need more steps"
        )
    return check


def check_mean(name: str, sample: Sample, values: Floats, expected: float, alarm: float) -> Check:
    """For a continuous quantity."""
    mean = sample.mean(values - expected)
    p_value = skewed_student(sample.rows(values) - expected, mean)
    detail = f"{with_error(mean.value + expected, mean.error)} against {expected:.8g}"
    return Check(f"{name}, {sample.model}", Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)


def against_enumeration(sample: Sample, alarm: float) -> list[Check]:
    model, checks, (energy, absolute, weights) = sample.model, [], enumeration.distribution(sample.model)
    exact = terms(model, energy, absolute, weights.dot)
    seen = sample.series["energy"], np.abs(sample.series["magnetization"])
    for name, term in terms(model, energy, absolute, weights.dot, seen).items():
        observed = sample.mean(term)
        observed = observed._replace(inflation=max(observed.inflation, 2 * sample.memory.tau))
        p_value = likelihood_ratio(exact[name], weights, observed, sample.split.samples)
        expected = weights @ exact[name]
        detail = f"{with_error(*sample.estimates.values[name])} against {expected:.8g} from enumeration"
        checks.append(
            Check(f"{name}, {model}", Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)
        )
    return checks


def check_sample(sample: Sample, alarm: float) -> list[Check]:
    """That of equilibrium comes first. A correct sampler trips any with a chance below `alarm`."""
    mixing, checks = check_mixing(sample, alarm := alarm / TESTS_A_POINT), []
    if enumeration.enumerable(sample.model):
        checks = against_enumeration(sample, alarm)
    elif not sample.model.discrete:
        checks = [check_mean("torque identity", sample, sample.series["imbalance"], 0, alarm)]
    if mixing.status != Status.PASS:
        checks = [Check(check.name, Status.INCONCLUSIVE, check.detail) for check in checks]
    return [mixing, *checks]
