"""What must hold in any correct sample of an action, and the checks of it."""

import math
from collections.abc import Iterator

import numpy as np

from latticebench.checks import Check, Status
from latticebench.phi4.action import Action
from latticebench.phi4.sampling import FieldSample
from latticebench.statistics.autocorrelation import Floats, Mean, Split
from latticebench.statistics.equilibrium import check_equilibrium
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import skewed_student

# Integrating by parts gives <f dS/dphi_i> = <df/dphi_i> for any f. These are the f, summed over the sites.
IDENTITIES = ("1", "phi", "phi^3", "the neighbours", "the neighbours at the edge", "m")
SHRINKINGS = (0.4, 0.7, 0.85, 0.93, 0.97)
GAUSSIAN_SITES = 4096
MOST_CHECKED = 2**18  # Samples. More would cost a small lattice more than its sampling does.
TESTS = len(IDENTITIES) + 6


def residuals(action: Action, fields: Floats) -> list[Floats]:
    """For each identity and sample, a number whose mean is zero."""
    force, sites, edge = action.gradient(fields), action.sites, np.ones(action.a.shape)
    edge[1:-1, 1:-1] = 0
    virial, linked, mean = fields * force, force * (fields @ action.hopping), np.full(sites, 1 / sites)
    return [
        force @ mean,
        virial @ mean - 1,
        (fields * fields * (virial - 3)) @ mean,
        linked @ mean,
        linked @ edge.ravel() / edge.sum(),
        sites * (fields @ mean) * (force @ mean) - 1,
    ]


def gaussian_values(action: Action) -> dict[str, float]:
    """The closed form where b = 0, and otherwise nothing."""
    if action.b.any() or action.sites > GAUSSIAN_SITES:
        return {}
    form, r = action.quadratic_form().toarray(), action.r.ravel()
    covariance = np.linalg.inv(form)
    mean = -covariance @ r
    return {
        "action": 0.5 + mean @ r / (2 * action.sites),
        "phi_squared": (np.trace(covariance) + mean @ mean) / action.sites,
        "magnetization_squared": covariance.mean() + mean.mean() ** 2,
        "log_z": (action.sites * math.log(2 * math.pi) - np.linalg.slogdet(form)[1] - mean @ r) / 2,
    }


def zero_mean_check(
    name: str, values: Floats, mean: Mean, believable: bool, alarm: float, expected: float = 0.0
) -> Check:
    """`values` have had `expected` taken off."""
    detail = f"observed {with_error(mean.value + expected, mean.error)}, expected {expected:.8g}"
    if not believable:
        return Check(name, Status.INCONCLUSIVE, detail)
    p_value = skewed_student(values, mean)
    return Check(name, Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)


def check_fields(sample: FieldSample, alarm: float) -> Iterator[Check]:
    """For a sample that measured `residuals`. A correct one trips any check with a chance below `alarm`."""
    split, memory, alarm = sample.split, sample.memory, alarm / TESTS
    yield check_equilibrium("equilibrium", sample.schedule, split, memory, sample.watched, alarm)
    identities, records = sample.extra, sample.extra.shape[-1]
    split = Split(min(records * split.chains, split.samples), split.chains)
    action, square, magnetization = sample.measured[..., :records]
    series = {
        f"Schwinger-Dyson identity for {f}": values for f, values in zip(IDENTITIES, identities, strict=True)
    }
    if exact := gaussian_values(sample.action):
        found = {"action": action, "phi_squared": square, "magnetization_squared": magnetization**2}
        series |= {f"Gaussian {name}": values - exact[name] for name, values in found.items()}
    believable = sample.schedule.settled and split.samples >= 200 * memory.tau
    for name, values in series.items():
        mean = split.mean(values, min(memory.window, records - 1))
        expected = exact.get(name.removeprefix("Gaussian "), 0.0)
        yield zero_mean_check(name, split.rows(values), mean, believable, alarm, expected)


def shrinking_gain(action: Action, fields: Floats) -> Floats:
    """The largest log-weight for shrinking each field. With mean 1, a weight passes k once in k at most."""
    own = action(fields)
    return np.max(
        [own - action(scale * fields) + action.sites * math.log(scale) for scale in SHRINKINGS], axis=0
    )


def check_strays(gains: Floats, alarm: float) -> Check:
    """A few diverged samples inflate the errors of the identities enough to hide in them."""
    p_value = math.exp(min(0, math.log(len(gains) * len(SHRINKINGS)) - gains.max()))
    detail = f"sample {gains.argmax() + 1} is the furthest out"
    return Check("no stray samples", Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)
