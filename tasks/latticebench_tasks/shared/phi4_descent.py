"""Fit a phi^4 action S to a target action A: equations 8 to 10 of Bachtis's paper.

The fit minimises the variational free energy <A - S> + F_S, where averages are over samples of S. S is
linear in its couplings theta, so the gradient is -Cov(A - S, dS/dtheta). The Fisher information is the
covariance of dS/dtheta, which makes the natural-gradient step the linear regression of A - S on dS/dtheta.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve

from latticebench.phi4.action import Action
from latticebench.phi4.contract import Reals
from latticebench.progress import Progress
from latticebench.sampling.chains import Settings
from latticebench.statistics.autocorrelation import Floats, Split
from latticebench.statistics.metric import Metric
from latticebench.statistics.weights import Weights
from latticebench_tasks.shared.phi4_sampling import sample_action

Target = Callable[[Floats], Floats]
"""A function that gives the action of each row of float64[samples, sites]."""

NATURAL_EPOCHS = 60  # The default limit on the epochs of a natural-gradient fit.
TRUST_REGION = 1.0  # The most variance that a step may add to the action, for each site.
LEAST_SHARE_OF_B = 0.2  # A step leaves at least this share of b, so every action can be normalised.
NOISE_FACTOR = 4  # A gradient counts as noise while it explains at most this many times what noise would.
VARIANCE_ROUNDING = 1e-22  # For each site. An exact fit leaves this much variance in A - S.
KL_ROUNDING = 1e-13  # The least error of a KL divergence, which is a small difference of sums.
VALUES_AT_ONCE = 2**21


def epoch_samples(size: int) -> int:
    """Return the default number of samples in an epoch, for a lattice of this side."""
    return max(20_000, 80 * size**2)


def fit_memory(size: int) -> int:
    """Return the bytes that a fit needs for its coupling-by-coupling matrices."""
    return 48 * (4 * size**2) ** 2


@dataclass(frozen=True)
class Divergence:
    """An estimate of the KL divergence between the distributions of S and A."""

    kl: Metric
    is_bound: bool
    """Whether `kl` is only a lower bound. Weights that cannot be trusted miss the samples that count."""
    difference: Metric
    """<A - S>."""


def divergence(differences: Floats, split: Split, tau: float) -> Divergence:
    """Estimate KL(p || q) = <A - S> + ln <exp(S - A)> from the values of A - S on samples of p."""
    weights = Weights(-differences, split, tau)
    means = weights.sums(differences) / weights.sums(np.ones(len(differences)))
    value, error = weights.metric(means + weights.log_mean())
    return Divergence(Metric(value, max(error, KL_ROUNDING)), not weights.trusted, weights.metric(means))


def flatten(action: Action) -> Floats:
    """Return the vector theta of couplings, in the order w to the right, w down, a, b."""
    return np.concatenate([action.links, [action.a, action.b]]).ravel()


def unflatten(theta: Floats, size: int) -> Action:
    *links, a, b = theta.reshape(4, size, size)
    return Action(np.array(links), a, b, np.zeros((size, size)))


def random_action(size: int, seed: int) -> Action:
    """Draw the action that a fit starts from."""
    theta = np.random.default_rng(seed).uniform([0, 0, 1, 0.05], [1, 1, 2, 0.5], (size * size, 4))
    return unflatten(theta.T.ravel(), size)


def covariance(action: Action, fields: Reals, differences: Floats) -> Floats:
    """Return the covariance matrix of the terms dS/dtheta, with A - S as one more variable at the end."""
    rows_at_once = 1 + VALUES_AT_ONCE // (4 * action.sites)
    total = products = 0
    origin = None  # The first rows' mean is subtracted from all of them, to limit rounding.
    for first in range(0, len(fields), rows_at_once):
        chunk = slice(first, first + rows_at_once)
        phi = fields[chunk].astype(np.float64)
        pairs = [-phi * phi[:, neighbours] for neighbours in action.forward]
        squares = phi * phi
        rows = np.column_stack([*pairs, squares, squares * squares, differences[chunk]])
        if origin is None:
            origin = rows.mean(axis=0)
        rows -= origin
        total += rows.sum(axis=0)
        products += rows.T @ rows
    return (products - np.outer(total, total) / len(fields)) / len(fields)


def natural_step(fisher: Floats, downhill: Floats, floor: Floats) -> Floats:
    """Solve fisher @ step = downhill, holding at its floor any entry of the step that would pass it."""
    step = np.zeros(len(downhill))
    held = np.zeros(len(downhill), bool)
    scale = np.sqrt(np.diag(fisher))
    while True:
        free = ~held
        system = fisher[np.ix_(free, free)] / np.outer(scale[free], scale[free]) + 1e-12 * np.eye(free.sum())
        remaining = (downhill - fisher[:, held] @ step[held])[free] / scale[free]
        step[free] = solve(system, remaining, assume_a="pos") / scale[free]
        too_low = step < floor
        if not too_low.any():
            return step
        held |= too_low
        step[too_low] = floor[too_low]


def gradient_step(fisher: Floats, downhill: Floats, floor: Floats, learning_rate: float) -> Floats:
    """Return the paper's plain gradient step, cut short where the free energy would begin to climb again."""
    best_rate = downhill @ downhill / (downhill @ fisher @ downhill + 1e-300)
    return np.maximum(min(learning_rate, float(best_rate)) * downhill, floor)


def within_trust_region(step: Floats, fisher: Floats, sites: int) -> Floats:
    """Shorten a step that would change the action too much for the present samples to speak for it."""
    added_variance = step @ fisher @ step
    return step * min(1.0, math.sqrt(TRUST_REGION * sites / (added_variance + 1e-300)))


class Epoch(NamedTuple):
    """What the samples of one action say about it."""

    fisher: Floats
    """The covariance of dS/dtheta."""
    downhill: Floats
    """Cov(A - S, dS/dtheta), which is minus the gradient of the free energy."""
    floor: Floats
    """The lowest change that each coupling is allowed."""
    natural: Floats
    """The full natural-gradient step."""
    at_noise_level: bool
    """Whether that step explains no more of A - S than sampling noise would."""
    divergence: Divergence


def difference_from(target: Target, action: Action) -> Callable[[Floats], dict[str, Floats]]:
    """Return the measure of A - S."""
    return lambda fields: {"difference": target(fields) - action(fields)}


def measure(action: Action, target: Target, settings: Settings, label: str) -> Epoch:
    """Sample an action, and estimate its divergence from the target and the way to lower that."""
    sample = sample_action(action, settings, difference_from(target, action), label, keep=True)
    assert sample.configurations is not None
    differences = sample.rows(sample.extra["difference"])
    tau = sample.memory.tau
    fields = sample.configurations.reshape(-1, action.sites)
    joint = covariance(action, fields, sample.extra["difference"].ravel())
    fisher, downhill, variance = joint[:-1, :-1], joint[:-1, -1], joint[-1, -1]

    floor = np.full(len(downhill), -np.inf)
    floor[-action.sites :] = (LEAST_SHARE_OF_B - 1) * action.b.ravel()
    natural = natural_step(fisher, downhill, floor)

    explained = natural @ fisher @ natural
    by_chance = len(downhill) * max(variance - explained, 0) * 2 * tau / sample.split.samples
    negligible = NOISE_FACTOR * by_chance + VARIANCE_ROUNDING * action.sites
    at_noise_level = bool(sample.schedule.settled and explained <= negligible)
    return Epoch(fisher, downhill, floor, natural, at_noise_level, divergence(differences, sample.split, tau))


class Fit(NamedTuple):
    action: Action
    converged: bool
    """Whether two epochs running were at the noise level."""
    history: list[dict[str, Any]]
    """A row for each epoch, which describes the action before that epoch's step."""


def fit(
    target: Target, settings: Settings, size: int, epochs: int, learning_rate: float | None = None
) -> Fit:
    """Fit an action to the target by the natural gradient or, given a learning rate, by the plain one."""
    progress = settings.progress
    settings = replace(settings, progress=Progress())  # Progress is shown by the epoch.
    action = random_action(size, settings.seed)
    history: list[dict[str, Any]] = []
    last_natural: Floats | None = None
    was_at_noise_level = False
    step_share = 1.0
    progress.begin("Fitting", epochs)
    for number in range(1, epochs + 1):
        epoch = measure(action, target, settings, f"epoch {number}")
        if learning_rate is None:
            # A step that turns back on the last one shows that they overshoot.
            turns_back = last_natural is not None and epoch.natural @ epoch.fisher @ last_natural < 0
            step_share = step_share / 2 if turns_back else min(1.0, 1.5 * step_share)
            step = epoch.natural * step_share
        else:
            step = gradient_step(epoch.fisher, epoch.downhill, epoch.floor, learning_rate)
        step = within_trust_region(step, epoch.fisher, action.sites)
        action = unflatten(flatten(action) + step, size)
        history.append(
            {
                "epoch": number,
                "kl": epoch.divergence.kl.value,
                "kl_err": epoch.divergence.kl.error,
                "kl_is_bound": epoch.divergence.is_bound,
                "largest_change": np.abs(step).max(),
            }
        )
        progress.advance(1)
        if epoch.at_noise_level and was_at_noise_level:
            return Fit(action, True, history)
        last_natural = epoch.natural
        was_at_noise_level = epoch.at_noise_level
        del epoch  # Its matrix is large, and the next epoch makes another.
    return Fit(action, False, history)
