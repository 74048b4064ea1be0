"""The checks of one sample: whether its chains reached equilibrium, and then whatever is known exactly."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from latticebench.checks import Check, Status
from latticebench.errors import UnsupportedError
from latticebench.sampling.driver import Sink, Wanted
from latticebench.sampling.model import LatticeModel
from latticebench.sampling.observables import Levels
from latticebench.sampling.sample import Sample
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import likelihood_ratio, skewed_student

MOST_MEASURED = 2**18  # Samples. The identities of more would cost a small lattice more than its sampling.
SHORTEST_JUDGED = 8  # Records in a chain, from which its memory can be set against its length.
LEAST_ESS = 100  # Below this, the skew of an unbounded quantity is not known well enough to test its mean.


class Evidence(NamedTuple):
    """The outcome of one test, before it is set against a false-alarm rate."""

    name: str
    detail: str
    p_value: float | None
    """None if there are too few samples to say."""

    def verdict(self, alarm: float) -> Check:
        if self.p_value is None:
            return Check(self.name, Status.INCONCLUSIVE, self.detail)
        status = Status.PASS if self.p_value >= alarm else Status.FAIL
        return Check(self.name, status, self.detail, self.p_value)


def wanted_for_checks(model: LatticeModel, sink: Sink | None = None) -> Wanted:
    """Ask the driver to measure the model's identities, which `check_sample` needs, if it has any."""
    has_identities = type(model).identities is not LatticeModel.identities
    return Wanted(sink, attrgetter("identities") if has_identities else None, MOST_MEASURED)


def check_equilibrium(sample: Sample, alarm: float) -> Check:
    """Check that the chains forgot their starts, and were long enough to tell."""
    name, recorded, tau = f"equilibrium, {sample.model}", sample.recorded, sample.memory.tau
    chance, series = sample.disagreement
    if chance < alarm:
        detail = f"chains that began in different phases disagree on the {series}"
        return Check(name, Status.INCONCLUSIVE, detail, chance)
    if not sample.schedule.settled:
        return Check(name, Status.INCONCLUSIVE, "tuning reached its work limit, which --tuning-limit sets")
    if not recorded.long_enough(tau):
        detail = f"{recorded.samples} samples are too few for tau_int = {tau:.3g}"
        return Check(name, Status.INCONCLUSIVE, detail)
    if sample.drift < alarm:
        detail = "the chains are still drifting: they need more burn-in"
        return Check(name, Status.INCONCLUSIVE, detail, sample.drift)
    # Rival starts that agree prove nothing unless the chains moved away from them.
    if sample.model.rival_starts > 1 and SHORTEST_JUDGED <= recorded.length < 4 * tau:
        return Check(name, Status.INCONCLUSIVE, "each chain stays near where it began: they need more steps")
    return Check(name, Status.PASS)


def against_levels(sample: Sample, levels: Levels) -> Iterator[Evidence]:
    """Test each observable whose exact distribution is known."""
    series = sample.series
    for name, term in levels.moments.terms(series["energy"], np.abs(series["magnetization"])):
        observed = sample.mean(term)
        # A series that happened to miss its rare slow changes understates its own memory.
        observed = observed._replace(inflation=max(observed.inflation, 2 * sample.memory.tau))
        p_value = likelihood_ratio(levels.terms[name], levels.probabilities, observed, sample.split.samples)
        detail = (
            f"{with_error(*sample.estimates[name])} against {levels.values[name]:.8g} from {levels.source}"
        )
        yield Evidence(f"{name}, {sample.model}", detail, p_value)


def zero_mean(
    name: str, deviations: Floats, mean: Mean, ess: float, expected: float = 0.0, bounded: bool = False
) -> Evidence:
    """Test a continuous quantity, given its deviations from what is expected and their mean."""
    detail = f"observed {with_error(mean.value + expected, mean.error)}, expected {expected:.8g}"
    if ess < LEAST_ESS and not bounded:
        return Evidence(name, f"{detail}; the test needs {LEAST_ESS} effective samples", None)
    return Evidence(name, detail, skewed_student(deviations, mean))


def against_mean(sample: Sample, name: str, values: Floats, expected: float) -> Evidence:
    deviations = values - expected
    ess = min(values.size, sample.split.samples) / (2 * sample.memory.tau)
    mean, bounded = sample.mean(deviations), sample.model.site.bounded
    return zero_mean(f"{name}, {sample.model}", deviations.ravel(), mean, ess, expected, bounded)


def against_exact_means(sample: Sample) -> Iterator[Evidence]:
    """Test each exact value that is the plain mean of a series."""
    series = sample.series | {"magnetization_squared": sample.series["magnetization"] ** 2}
    for name, expected in sample.model.exact_values().items():
        if name in series:
            label = sample.model.energy_name if name == "energy" else name
            yield against_mean(sample, label, series[name], expected)


def check_sample(sample: Sample, alarm: float) -> list[Check]:
    """Check a sample against exact answers. They count only if the chains reached equilibrium.

    The check of equilibrium comes first. A correct sampler trips any of them with a chance below `alarm`.
    """
    unsupported = []
    try:
        levels = sample.model.levels()
        tests = list(against_levels(sample, levels) if levels else against_exact_means(sample))
    except UnsupportedError as reason:
        tests = []
        unsupported.append(Check(f"exact answers, {sample.model}", Status.UNSUPPORTED, str(reason)))
    tests += [against_mean(sample, name, values, 0.0) for name, values in sample.extra.items()]
    # Each watched series is tested for drift, and the starts are tested for disagreement.
    alarm /= len(tests) + len(sample.watched) + 1
    equilibrium = check_equilibrium(sample, alarm)
    if equilibrium.status != Status.PASS:
        tests = [test._replace(p_value=None) for test in tests]
    return [equilibrium, *(test.verdict(alarm) for test in tests), *unsupported]
