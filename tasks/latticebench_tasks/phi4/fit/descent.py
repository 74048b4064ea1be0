"""Minimising the variational free energy <A - S> + F_S: equations 8 to 10 of Bachtis's paper.

S is linear in its couplings. Its gradient is -Cov(A - S, dS/dtheta), and so the natural-gradient step
is the linear regression of A - S on dS/dtheta.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve

from latticebench.phi4.action import Action
from latticebench.phi4.contract import Reals
from latticebench.phi4.sampling import FieldSampling
from latticebench.progress import Progress
from latticebench.statistics.autocorrelation import Floats, Split
from latticebench.statistics.metric import Metric
from latticebench.statistics.weights import Weights

Target = Callable[[Floats], Floats]
"""From float64[samples, sites] to actions."""

TRUST_A_SITE = 1.0  # The most variance that a step may add to the action.
LEAST_SHARE_OF_B = 0.2
NOISE_FACTOR = 4
EXACT = 1e-22
ROUNDING = 1e-13  # Of a KL, which is a small difference of sums.
VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Divergence:
    kl: Metric
    is_bound: bool
    """Where the weights cannot be trusted, they miss the samples that count, and KL comes out too low."""
    difference: Metric
    """<A - S>."""


def divergence(differences: Floats, split: Split, tau: float) -> Divergence:
    """KL(p || q) = <A - S> + ln <exp(S - A)>, from samples of p."""
    weights = Weights(-differences, split, tau)
    means = weights.sums(differences) / weights.sums(np.ones(len(differences)))
    value, error = weights.metric(means + weights.log_mean())
    return Divergence(Metric(value, max(error, ROUNDING)), not weights.trusted, weights.metric(means))


def flatten(action: Action) -> Floats:
    return np.concatenate([action.links, [action.a, action.b]]).ravel()


def unflatten(theta: Floats, size: int) -> Action:
    *links, a, b = theta.reshape(4, size, size)
    return Action(np.array(links), a, b, np.zeros((size, size)))


def random_couplings(size: int, seed: int) -> Action:
    theta = np.random.default_rng(seed).uniform([0, 0, 1, 0.05], [1, 1, 2, 0.5], (size * size, 4))
    return unflatten(theta.T.ravel(), size)


def covariance(action: Action, fields: Reals, differences: Floats) -> Floats:
    """Of dS/dtheta, with A - S as one more variable at the end."""
    step, total, products, origin = 1 + VALUES_AT_ONCE // (4 * action.sites), 0, 0, None
    for first in range(0, len(fields), step):
        phi = fields[first : first + step].astype(np.float64)
        pairs, squares = [-phi * phi[:, ends] for ends in action.forward], phi * phi
        rows = np.column_stack([*pairs, squares, squares * squares, differences[first : first + step]])
        origin = rows.mean(axis=0) if origin is None else origin
        rows -= origin
        total, products = total + rows.sum(axis=0), products + rows.T @ rows
    return (products - np.outer(total, total) / len(fields)) / len(fields)


def regress(metric: Floats, force: Floats, floor: Floats) -> Floats:
    """The step that best explains A - S, with the couplings that would pass their floor held at it."""
    step, held, scale = np.zeros(len(force)), np.zeros(len(force), bool), np.sqrt(np.diag(metric))
    while True:
        free = ~held
        system = metric[np.ix_(free, free)] / np.outer(scale[free], scale[free]) + 1e-12 * np.eye(free.sum())
        wanted = (force - metric[:, held] @ step[held])[free] / scale[free]
        step[free] = solve(system, wanted, assume_a="pos") / scale[free]
        if not (passed := step < floor).any():
            return step
        held |= passed
        step[passed] = floor[passed]


@dataclass
class Descent:
    target: Target
    sampling: FieldSampling
    action: Action
    learning_rate: float | None
    """None for the natural gradient."""
    converged: bool = False
    quiet: bool = False
    damping: float = 1.0
    previous: Floats | None = None

    def epoch(self, number: int) -> dict[str, Any]:
        """Sample, measure and step. The row describes the couplings before the step."""
        action, blocks = self.action, []
        sample = self.sampling.run(
            action,
            lambda phi: [self.target(phi) - action(phi)],
            lambda _, fields: blocks.append(fields),
            f"epoch {number}",
        )
        (differences,), split, tau = sample.rows(sample.extra), sample.split, sample.memory.tau
        fields = np.concatenate(blocks, axis=1).reshape(-1, action.sites)
        joint = covariance(action, fields, sample.extra[0].ravel())
        metric, force, theta = joint[:-1, :-1], joint[:-1, -1], flatten(action)

        # b falls by a factor at most, so it stays above zero and every action can be normalised.
        floor = np.full(len(theta), -np.inf)
        floor[-action.sites :] = (LEAST_SHARE_OF_B - 1) * action.b.ravel()
        natural = regress(metric, force, floor)
        explained = natural @ metric @ natural
        noise = len(theta) * max(joint[-1, -1] - explained, 0) * 2 * tau / split.samples
        if self.learning_rate is None:
            # A step that turns back on the last one shows that they overshoot.
            reverses = self.previous is not None and natural @ metric @ self.previous < 0
            self.damping = self.damping / 2 if reverses else min(1.0, 1.5 * self.damping)
            step, self.previous = natural * self.damping, natural
        else:
            lowest = (
                force @ force / (force @ metric @ force + 1e-300)
            )  # Past this rate the step climbs again.
            step = np.maximum(min(self.learning_rate, float(lowest)) * force, floor)
        step = step * min(1.0, math.sqrt(TRUST_A_SITE * action.sites / (step @ metric @ step + 1e-300)))

        # Converged: twice running, what the couplings could still explain is no more than noise would.
        quiet = sample.schedule.settled and explained <= NOISE_FACTOR * noise + EXACT * action.sites
        self.converged, self.quiet = bool(quiet and self.quiet), bool(quiet)
        self.action = unflatten(theta + step, len(action.a))
        found = divergence(differences, split, tau)
        row = {"epoch": number, "kl": found.kl.value, "kl_err": found.kl.error, "kl_is_bound": found.is_bound}
        return row | {"largest_change": np.abs(step).max()}


def fit(
    target: Target, sampling: FieldSampling, size: int, epochs: int, learning_rate: float | None = None
) -> tuple[Descent, list[dict[str, Any]]]:
    history: list[dict[str, Any]]
    descent, history = (
        Descent(
            target,
            replace(sampling, progress=Progress()),
            random_couplings(size, sampling.seed),
            learning_rate,
        ),
        [],
    )
    sampling.progress.begin("Fitting", epochs)
    while len(history) < epochs and not descent.converged:
        history.append(descent.epoch(len(history) + 1))
        sampling.progress.advance(1)
    return descent, history
