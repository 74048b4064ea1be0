"""Exact values of the observables, and the checks of a sample against them."""

from dataclasses import dataclass

import numpy as np

from latticebench.checks import Check, Status
from latticebench.ising import enumeration, kaufman
from latticebench.ising.model import Ising
from latticebench.ising.observables import Expansion, heat_factor
from latticebench.ising.sampling import Sample
from latticebench.statistics.autocorrelation import Floats, Memory
from latticebench.statistics.equilibrium import check_equilibrium
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import likelihood_ratio

TESTS_A_POINT = 7  # Five observables, and the drift of two.


@dataclass(frozen=True)
class Exact:
    """The distribution of each observable's term."""

    source: str
    expansion: Expansion
    terms: dict[str, Floats]
    probabilities: Floats


def solve(model: Ising) -> Exact | None:
    if model.sites <= enumeration.MAX_SITES:
        unlike, up, weights = enumeration.distribution(model)
        expansion = Expansion.of(model, unlike, up, lambda term: float(weights @ term))
        return Exact("enumeration", expansion, dict(expansion.terms(unlike, up)), weights)
    if not kaufman.solvable(model):
        return None
    levels, weights = kaufman.distribution(model)
    expansion = Expansion(model, float(weights @ levels))
    return Exact("Kaufman's solution", expansion, dict(expansion.terms(levels, None)), weights)


def exact_values(model: Ising) -> dict[str, float]:
    """Every observable on a small lattice, and the energy and specific heat on others."""
    if model.sites <= enumeration.MAX_SITES and (exact := solve(model)):
        return {name: float(exact.probabilities @ term) for name, term in exact.terms.items()}
    if not kaufman.solvable(model):
        return {}
    mean, variance = kaufman.moments(model)
    return {"energy": float(model.energy(mean)), "specific_heat": heat_factor(model) * variance}


def check_sample(sample: Sample, alarm: float) -> list[Check]:
    """Every check of one point. A correct sampler trips any of them with a chance below `alarm`."""
    alarm /= TESTS_A_POINT
    model, split, estimates = sample.model, sample.split, sample.estimates
    series = sample.unlike, np.abs(model.magnetization(sample.up))
    memory = Memory(estimates.tau, estimates.window)
    checks = [check_equilibrium(f"equilibrium, {model}", sample.schedule, split, memory, series, alarm)]
    if (exact := solve(model)) is None:
        reason = "Kaufman's solution needs too much precision on a frustrated lattice this large and cold"
        return [*checks, Check(f"energy and specific_heat, {model}", Status.UNSUPPORTED, reason)]
    believable = sample.schedule.settled and split.long_enough(estimates.tau)
    for name, term in exact.expansion.terms(sample.unlike, sample.up if len(exact.terms) > 2 else None):
        expected = exact.probabilities @ exact.terms[name]
        detail = f"{with_error(*estimates.values[name])} against {expected:.8g} from {exact.source}"
        if believable:
            observed = split.mean(term, estimates.window)
            # A series that happened to miss its rare slow changes understates its own memory.
            observed = observed._replace(inflation=max(observed.inflation, 2 * estimates.tau))
            p_value = likelihood_ratio(exact.terms[name], exact.probabilities, observed, split.samples)
            checks.append(
                Check(f"{name}, {model}", Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)
            )
        else:
            checks.append(Check(f"{name}, {model}", Status.INCONCLUSIVE, detail))
    return checks
