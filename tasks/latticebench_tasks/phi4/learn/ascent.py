"""Maximising the likelihood of data: equations 14 and 15 of Bachtis's paper.

The gradient is <dS/dtheta> under the model less the same under the data. The likelihood is concave, and
its curvature is the model's covariance of dS/dtheta, so the steps are Newton's, within a trust region.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import stdtrit

from latticebench import InputError
from latticebench.phi4.action import Action
from latticebench.phi4.contract import FieldSampler, Reals
from latticebench.phi4.sampling import Chains
from latticebench.progress import Progress
from latticebench.sampling import stream
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.phi4.learn.terms import DOWN, RIGHT, A, B, R, Terms, flatten, unflatten

GROWTH = 4
SMALL = 256  # Sites.
TERMS_AN_EPOCH = 2**25
TERMS_KEPT = 2**22
TRUST = 0.5  # The most that a step may add to a whitened term's coefficient.
NOISE_FACTOR = (
    1.7  # A full step leaves sqrt(2) times the noise: that of its own samples, and that of the next.
)
SLOWEST = 4  # Samples for each independent one, beyond which the chains are thinned more.
MOST_THIN = 32
HALVINGS = 30
BURN_IN = 4
REVERSALS = 16
NEAR = 0.3  # The largest mismatch of any other term at which b is let go.
ASTRAY = 0.7
ESCAPES = 16  # Epochs in a well that the data lack, before b is given up. A true double well takes a few.
CALM = 0.6  # The share of a step that is taken once much of it is noise.
FIRST_QUARTIC = 0.03  # Of b <phi^2> var(phi), which is 1/8 in a symmetric double well.


class Draw(NamedTuple):
    means: Floats
    """[chain, coupling]: each chain's mean of the terms."""
    kept: Reals
    """[chain, record, site]: the last few fields."""


def records(chains: Chains, thin: int, count: int) -> Iterator[Reals]:
    """After a short burn-in. Between some of the records, each whole field may be reversed."""
    for _ in range(BURN_IN):
        chains.reverse(next(chains.record(thin * max(1, min(count // 16, 4)), 1))[:, -1])
    for part in np.array_split(range(count), min(count, REVERSALS)):
        for fields in chains.record(thin, len(part)):
            yield fields
        chains.reverse(fields[:, -1])


def draw(chains: Chains, terms: Terms, thin: int, samples: int, kept: int) -> Draw:
    count, keep = (-(-number // chains.chains) for number in (samples, kept))
    total, last, done = np.zeros((chains.chains, terms.index.size)), [], 0
    for fields in records(chains, thin, count):
        total += terms.sums(fields)
        if (done := done + fields.shape[1]) > count - keep:
            last.append(fields)
    return Draw(total / count, np.concatenate(last, axis=1)[:, -keep:])


def newton_step(whitened: Reals, gradient: Floats) -> Floats:
    """Solves (C + ridge) y = gradient. With few samples, the ridge stands in for what their C lacks."""
    count, samples = whitened.shape
    ridge = count / (count + samples)

    def times(vector: Floats) -> Floats:
        return whitened @ (vector.astype(np.float32) @ whitened) / samples + ridge * vector

    return cg(LinearOperator((count, count), times, dtype=float), gradient, rtol=0.03, maxiter=30)[0]


def uniform_step(deviations: Floats, places: NDArray[np.int64], gradient: Floats, change: Floats) -> float:
    """What to add to all these couplings alike. Whitening by neighbours hides a mode of the whole lattice."""
    total = deviations[places].sum(axis=0)
    left, width = gradient[places].sum() - np.mean(total * (change @ deviations)), total.std()
    return float(np.clip(left / width, -TRUST, TRUST) / width)


class Step(NamedTuple):
    origin: Floats
    fields: Reals
    """Of the origin, from which the chains go on."""
    change: Floats
    gradient: Floats
    mismatch: float
    """At the origin."""

    def shortened(self, share: float) -> "Step":
        return self._replace(change=share * self.change)

    def action(self, terms: Terms) -> Action:
        theta, quartic = self.origin + self.change, terms.index[B]
        theta[quartic] *= theta[quartic] > 1e-9 * self.origin[quartic]  # Exactly zero at the bound.
        return unflatten(theta, terms.shape)


def starting_action(terms: Terms, target: Floats) -> Action:
    """Unlinked Gaussians, all as wide as the data's values over the whole lattice.

    With a linear term each is centred on its site's mean. If not, the links would first try to imitate it.
    """
    mean, zeros = target[terms.index[R]] * terms.linear, np.zeros(terms.shape)
    a = zeros + 0.5 / (target[terms.index[A]].mean() - mean.mean() ** 2)
    return Action(np.array([zeros, zeros]), a, zeros, -2 * a * mean + 0.0)


def linked_action(terms: Terms, target: Floats) -> Action:
    """The mean of two Gaussians: Markov chains along the rows, and along the columns, fitted to the data.

    It has the data's mean at each site, and each link's share of it is positive definite.
    """
    mean = target[terms.index[R]]
    width = np.sqrt(target[terms.index[A]] - mean**2)
    a, links = -0.5 / width**2, []
    for kind, axis in (RIGHT, 1), (DOWN, 0):
        scale = width * np.roll(width, -1, axis)
        covariance = -target[terms.index[kind]] - mean * np.roll(mean, -1, axis)
        correlation = np.clip(covariance / scale, -0.999, 0.999)
        stiffness = 1 / (1 - correlation**2)
        links.append(correlation * stiffness / (2 * scale))
        a += (stiffness + np.roll(stiffness, 1, axis)) / (4 * width**2)
    action = Action(np.array(links), a, 0 * a, 0 * a)
    return replace(action, r=(mean.ravel() @ action.hopping).reshape(a.shape) - 2 * a * mean)


def keeps_to_one_side(terms: Terms, target: Floats) -> bool:
    """Whether the data keep to one side of zero at most sites."""
    mean, square = target[terms.index[[R, A]]]
    return terms.linear and bool(np.mean(mean**2 > 4 * (square - mean**2)) > 0.5)


@dataclass
class Ascent:
    terms: Terms
    target: Floats
    """The data's mean of each term."""
    chains: Chains
    samples: int
    final_samples: int
    wary: bool = False
    """Whether the data are large, varied and on one side of zero, so that b may open a well on the other."""
    thin: int = 1
    inflation: float = 1.0
    """Samples for each independent one, in the last epoch."""
    damping: float = 1.0
    longest: float = 1.0
    """The most that `damping` may grow back to."""
    gaussian: bool = True
    """Whether b is still held at zero everywhere."""
    last: Step | None = None
    best: Step | None = None
    best_gaussian: Step | None = None
    escapes: int = 0
    quiet: bool = False
    converged: bool = False

    @classmethod
    def start(
        cls, terms: Terms, target: Floats, examples: int, sampler: FieldSampler, seed: int, threads: int
    ) -> Self:
        """The last epochs take four samples for each example, within what the lattice's size allows."""
        wary = examples > 1 and math.prod(terms.shape) > SMALL and keeps_to_one_side(terms, target)
        action, count = (linked_action if wary else starting_action)(terms, target), len(target)
        final = max(1024, min(max(4 * examples, 20 * count, 20_000), TERMS_AN_EPOCH // count, 2**20))
        key = stream.derive_key(seed, "phi4-learn")
        chains = Chains(sampler, action, key, 128 if action.sites <= SMALL else 32, threads)
        a, mean = action.a.ravel(), target[terms.index[R]].ravel() * terms.linear
        fields = np.random.default_rng(key).normal(mean, (2 * a) ** -0.5, (chains.chains, 1, len(a)))
        chains.retarget(action, fields.astype(np.float32))
        return cls(terms, target, chains, max(256, min(4 * count, final // GROWTH)), final, wary)

    def run(self, epochs: int, progress: Progress) -> list[dict[str, Any]]:
        """Leaves the chains at the couplings to keep: the last if they converged, and otherwise the best."""
        history: list[dict[str, Any]] = []
        progress.begin("Learning", epochs)
        while len(history) < epochs and not self.converged:
            history.append(self.epoch(len(history) + 1))
            progress.advance(1)
        if not self.converged and self.escapes and not self.abandoned:
            self._abandon()
        if not self.converged and self.best:
            self._take(self.best.shortened(0))
        return history

    @property
    def abandoned(self) -> bool:
        """Whether b is held at zero for good."""
        return self.escapes >= ESCAPES

    def _abandon(self) -> None:
        """A small mismatch at b > 0 may only mean that the chains had not yet found the other well."""
        self.escapes, self.best, self.damping, self.longest = ESCAPES, self.best_gaussian, 1.0, 1.0

    def epoch(self, number: int) -> dict[str, Any]:
        """Sample, measure and step. The row describes the couplings before the step."""
        terms, chains, theta = self.terms, self.chains, flatten(self.chains.action)
        drawn = draw(
            chains, terms, self.thin, self.samples, min(self.samples, max(128, TERMS_KEPT // len(theta)))
        )
        gradients, deviations = (
            drawn.means - self.target,
            terms.of(drawn.kept.reshape(-1, chains.action.sites)),
        )
        means = deviations.mean(axis=1)
        deviations -= means[:, None]
        whitener = terms.whitener(deviations)
        by_chain = whitener @ gradients.T
        gradient, variance = by_chain.mean(axis=1), by_chain.var(axis=1, ddof=1) / chains.chains
        errors = np.sqrt(np.maximum(variance, variance[terms.fitted].mean()))
        clear = -stdtrit(chains.chains - 1, 0.01 / len(terms.fitted)) * errors

        r, a, quartic = (terms.index[kind].ravel() for kind in (R, A, B))
        spread = (deviations[r] ** 2).mean(axis=1)
        held = (theta[quartic] == 0) & ~self._may_leave_zero(gradient, clear, means[r] ** 2 > 4 * spread)
        free = np.setdiff1d(terms.fitted, quartic[held], assume_unique=True)
        mismatch, noise = math.sqrt(np.mean(gradient[free] ** 2)), math.sqrt(variance[free].mean())
        row = {"epoch": number, "samples": self.samples, "mismatch": mismatch, "noise": noise}
        if retreat := self._retreat(gradients.mean(axis=0), mismatch):
            self._take(retreat.shortened(0.25))
            self.quiet = False
            return row | {"accepted": False}

        newton = np.zeros(len(theta))
        newton[free] = newton_step((whitener[free] @ deviations).astype(np.float32), gradient[free])
        by_site = newton.reshape(len(terms.index), -1)
        share = self.damping * (CALM if mismatch < 3 * noise else 1)
        newton = share * (by_site / np.maximum(1, np.linalg.norm(by_site, axis=0) / TRUST)).ravel()
        b, unit = theta[quartic], whitener.diagonal()[quartic]
        newton[quartic] = np.clip(
            newton[quartic], -b / unit, (b + FIRST_QUARTIC / (means[a] * spread)) / unit
        )
        change = whitener.T @ newton
        for places in [r, a] if terms.linear else [a]:
            change[places] += share * uniform_step(deviations, places, gradients.mean(axis=0), change)
        step = Step(theta, drawn.kept, change, gradients.mean(axis=0), mismatch)
        if self.best is None or mismatch < self.best.mismatch:
            self.best = step
        if not self.best.origin[quartic].any():
            self.best_gaussian = self.best
        self._take(step)
        self.inflation = noise**2 * self.samples
        self._schedule(
            bool(mismatch <= NOISE_FACTOR * noise and (np.abs(gradient) <= NOISE_FACTOR * clear)[free].all())
        )
        return row | {"accepted": True}

    def _may_leave_zero(
        self, gradient: Floats, clear: Floats, one_sided: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """For each site, whether its b may. Where it may not, its gradient need not vanish.

        A quartic term can open a second well that no sample has seen. So it waits until the other terms
        nearly match and, at a site that keeps to one side of zero, until the data clearly ask for it.
        """
        quartic = self.terms.index[B].ravel()
        near = bool((np.abs(gradient) <= np.maximum(NEAR, NOISE_FACTOR * clear))[: quartic[0]].all())
        self.gaussian &= not near
        asked = np.where(one_sided, near & (gradient[quartic] > clear[quartic]), gradient[quartic] > 0)
        return asked & (not (self.gaussian or self.abandoned))

    def _retreat(self, gradient: Floats, mismatch: float) -> Step | None:
        """The step to take again, shorter, if the couplings have gone astray."""
        if self.last is None or self.best is None:
            return None
        astray = mismatch > max(ASTRAY, 3 * self.best.mismatch)
        if self.wary and self.chains.action.b.any() and (astray or self._escaped(gradient)):
            self.escapes += 1
            if self.abandoned:
                self._abandon()
                return self.best.shortened(0)
        rise, fall = abs(self.last.change @ self.last.gradient), -self.last.change @ gradient
        self.damping = self.damping / 2 if fall > 1.5 * rise else min(self.longest, 1.5 * self.damping)
        if fall > 4 * rise:  # The likelihood falls at the step's end much faster than it rose at its start.
            return self.last
        if astray:
            self.longest = self.damping = self.longest / 2
            return self.best.shortened(self.longest)
        return None

    def _escaped(self, gradient: Floats) -> bool:
        """Whether the values are over twice as wide as the data's. That lowers the mismatch, and so hides."""
        data, model = (
            x[self.terms.index[[R, A]]].mean(axis=(1, 2)) for x in (self.target, self.target + gradient)
        )
        return bool(model[1] - model[0] ** 2 > 4 * (data[1] - data[0] ** 2))

    def _take(self, step: Step) -> None:
        """The largest half, quarter, ... of the step that goes at most halfway to losing normalisability."""
        for share in [*0.5 ** np.arange(HALVINGS), 0]:
            self.last = step.shortened(share)
            action = self.last.action(self.terms)
            with suppress(InputError):
                replace(step.shortened(2 * share).action(self.terms), b=action.b).require_normalisable()
                self.chains.retarget(action.require_normalisable(), step.fields)
                return
            self.gaussian &= share > 0.2 or self.wary  # Gaussians have come as near as they can.

    def _schedule(self, quiet: bool) -> None:
        """Once the mismatch is down to the noise, lower the noise. Converged is twice quiet at the lowest."""
        final = self.samples == self.final_samples
        if quiet and self.inflation > SLOWEST:
            self.thin, quiet = min(2 * self.thin, MOST_THIN), False
        elif quiet:
            self.samples = min(self.samples * GROWTH, self.final_samples)
        self.converged, self.quiet = quiet and self.quiet, quiet and final
