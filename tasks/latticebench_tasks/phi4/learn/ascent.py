"""Maximise the likelihood of data: equations 14 and 15 of Bachtis's paper.

The log-likelihood is concave, so each epoch samples the model and takes a Newton step. Progress is judged
by the mismatch, which is the rms of the whitened gradient. Three safeguards surround the steps:

- A step that overshoots is taken again, shorter.
- The quartic couplings b start at zero, and are released late. They can open a second well, far from the
  data, that the chains take long to find. If that keeps happening, b goes back to zero for good.
- Samples are few at first, and grow whenever the mismatch is down to their noise.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from latticebench import InputError
from latticebench.models.phi4 import GeneralPhi4
from latticebench.phi4.action import Action
from latticebench.phi4.chains import FieldChains
from latticebench.phi4.contract import FieldSampler, Reals
from latticebench.progress import Progress
from latticebench.sampling import stream
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.phi4.learn import starts
from latticebench_tasks.phi4.learn.draws import draw
from latticebench_tasks.phi4.learn.newton import Gradient, estimate_gradient, newton_change
from latticebench_tasks.phi4.learn.terms import A, B, R, Terms, flatten, unflatten

SMALL_LATTICE = 256  # In sites.
TERMS_AN_EPOCH = 2**25
TERMS_KEPT = 2**22
SAMPLE_GROWTH = 4
MOST_INFLATION = 4  # Samples for each independent one, beyond which the chains are thinned more.
MOST_THIN = 32
# A mismatch of up to this many times the noise counts as noise. A full step leaves sqrt(2) times the
# noise: that of its own samples, and that of the next epoch's.
NOISE_FACTOR = 1.7
NOISY_STEP_SHARE = 0.6  # The share of a step that is taken once much of it is noise.
MOST_HALVINGS = 30
DIVERGING_MISMATCH = 0.7  # A mismatch above this, and far above the best so far, calls for a retreat.
RELEASE_MISMATCH = 0.3  # b is released once no other term's mismatch is above this.
MOST_ESCAPES = 16  # Epochs in a well that the data lack before b is given up. A true double well takes a few.


class Step(NamedTuple):
    """A change to the couplings, with all that is needed to take it again from where it began."""

    origin: Floats
    """The couplings before the step."""
    fields: Reals
    """Samples at the origin, from which the chains go on."""
    change: Floats
    gradient: Floats
    """The gradient at the origin."""
    mismatch: float
    """The mismatch at the origin."""

    def scaled(self, factor: float) -> "Step":
        return self._replace(change=factor * self.change)

    def action(self, terms: Terms) -> Action:
        """Return the action at the end of the step. A b within rounding of its bound is exactly zero."""
        theta = self.origin + self.change
        quartic = terms.places(B)
        theta[quartic[theta[quartic] <= 1e-9 * self.origin[quartic]]] = 0
        return unflatten(theta, terms.shape)


@dataclass
class Ascent:
    """The state of a fit. The present couplings are those of `chains.action`."""

    terms: Terms
    data_means: Floats
    """The data's mean of each term."""
    chains: FieldChains
    samples: int
    """The number of samples in the next epoch."""
    final_samples: int
    second_well_risk: bool = False
    """Whether the data are large, varied and on one side of zero, so that b may open a well on the other."""
    thin: int = 1
    inflation: float = 1.0
    """Samples for each independent one, in the last epoch."""
    step_share: float = 1.0
    """The share of a Newton step that is taken."""
    largest_share: float = 1.0
    """The most that `step_share` may grow back to."""
    quartic_released: bool = False
    """Whether b may leave zero yet."""
    escapes: int = 0
    """The number of epochs that the chains have spent in a well that the data lack."""
    last: Step | None = None
    best: Step | None = None
    """The step whose origin had the least mismatch."""
    best_gaussian: Step | None = None
    """What `best` was when its origin last had b = 0."""
    was_at_final_noise: bool = False
    """Whether the last epoch had `final_samples`, and a mismatch no larger than their noise."""
    converged: bool = False

    @classmethod
    def start(
        cls, terms: Terms, data_means: Floats, examples: int, sampler: FieldSampler, seed: int, threads: int
    ) -> Self:
        """Choose the first action and the numbers of samples, and start the chains near the data."""
        small = math.prod(terms.shape) <= SMALL_LATTICE
        second_well_risk = examples > 1 and not small and starts.keeps_to_one_side(terms, data_means)
        if second_well_risk:
            action = starts.linked_action(terms, data_means)
        else:
            action = starts.unlinked_action(terms, data_means)

        key = stream.derive_key(seed, "phi4-learn")
        chains = FieldChains(sampler, GeneralPhi4.of(action), key, 128 if small else 32, threads)
        centres = starts.site_centres(terms, data_means).ravel()
        widths = (2 * action.a.ravel()) ** -0.5
        fields = np.random.default_rng(key).normal(centres, widths, (chains.count, 1, action.sites))
        chains.retarget(action, fields.astype(np.float32))

        # The last epochs take four samples for each example, within what the lattice's size allows.
        couplings = len(data_means)
        wanted = max(4 * examples, 20 * couplings, 20_000)
        final_samples = max(1024, min(wanted, TERMS_AN_EPOCH // couplings, 2**20))
        first_samples = max(256, min(4 * couplings, final_samples // SAMPLE_GROWTH))
        return cls(terms, data_means, chains, first_samples, final_samples, second_well_risk)

    @property
    def quartic_abandoned(self) -> bool:
        """Whether b is held at zero for good."""
        return self.escapes >= MOST_ESCAPES

    def run(self, epochs: int, progress: Progress) -> list[dict[str, Any]]:
        """Fit the couplings, and return a row for each epoch.

        The chains are left at the couplings to keep: the last if they converged, and otherwise the best.
        """
        history: list[dict[str, Any]] = []
        progress.begin("Learning", epochs)
        while len(history) < epochs and not self.converged:
            history.append(self.epoch(len(history) + 1))
            progress.advance(1)
        if not self.converged:
            if self.escapes and not self.quartic_abandoned:
                self._abandon_quartic()
            if self.best:
                self._take(self.best.scaled(0))
        return history

    def epoch(self, number: int) -> dict[str, Any]:
        """Sample, measure and step. The row describes the couplings before the step."""
        terms = self.terms
        theta = flatten(self.chains.action)
        kept = min(self.samples, max(128, TERMS_KEPT // len(theta)))
        drawn = draw(self.chains, terms, self.thin, self.samples, kept)
        gradient = estimate_gradient(terms, drawn, self.data_means)

        if self._other_terms_match(gradient):
            self.quartic_released = True
        free = self._free_couplings(theta, gradient)
        mismatch = math.sqrt(np.mean(gradient.whitened[free] ** 2))
        noise = math.sqrt(gradient.variance[free].mean())
        row = {"epoch": number, "samples": self.samples, "mismatch": mismatch, "noise": noise}

        retreat = self._review_last_step(gradient.plain, mismatch)
        if retreat is not None:
            self._take(retreat.scaled(0.25))
            self.was_at_final_noise = False
            return row | {"accepted": False}

        share = self.step_share * (NOISY_STEP_SHARE if mismatch < 3 * noise else 1)
        change = newton_change(terms, theta, gradient, free, share)
        step = Step(theta, drawn.kept, change, gradient.plain, mismatch)
        if self.best is None or mismatch < self.best.mismatch:
            self.best = step
        if not self.best.origin[terms.places(B)].any():
            self.best_gaussian = self.best
        self._take(step)

        self.inflation = noise**2 * self.samples
        no_outlier = (np.abs(gradient.whitened) <= NOISE_FACTOR * gradient.threshold)[free].all()
        self._plan_samples(at_noise_level=bool(mismatch <= NOISE_FACTOR * noise and no_outlier))
        return row | {"accepted": True}

    def _other_terms_match(self, gradient: Gradient) -> bool:
        """Tell whether every term but phi^4 nearly matches the data."""
        allowed = np.maximum(RELEASE_MISMATCH, NOISE_FACTOR * gradient.threshold)
        return bool((np.abs(gradient.whitened) <= allowed)[self.terms.index[:B]].all())

    def _free_couplings(self, theta: Floats, gradient: Gradient) -> NDArray[np.int64]:
        """Return the places of the couplings that may move. The gradient of the others need not vanish.

        Only a b that is at zero is ever held. It leaves zero when its gradient points that way. At a site
        that keeps to one side of zero, the gradient must be clear, and the other terms must match.
        """
        quartic = self.terms.places(B)
        held = theta[quartic] == 0
        if self.quartic_released and not self.quartic_abandoned:
            slope = gradient.whitened[quartic]
            one_sided = gradient.term_means[self.terms.places(R)] ** 2 > 4 * gradient.field_variance
            clearly_wanted = self._other_terms_match(gradient) & (slope > gradient.threshold[quartic])
            held &= ~np.where(one_sided, clearly_wanted, slope > 0)
        return np.setdiff1d(self.terms.fitted, quartic[held], assume_unique=True)

    def _review_last_step(self, gradient: Floats, mismatch: float) -> Step | None:
        """Adapt `step_share` to how the last step went. If it went badly, return a step to take instead."""
        if self.last is None or self.best is None:
            return None
        diverging = mismatch > max(DIVERGING_MISMATCH, 3 * self.best.mismatch)
        if self.second_well_risk and self.chains.action.b.any() and (diverging or self._too_wide(gradient)):
            self.escapes += 1
            if self.quartic_abandoned:
                self._abandon_quartic()
                return self.best.scaled(0)

        # These are the slopes of the likelihood along the last step: up at its start, and down at its end.
        rise = abs(self.last.change @ self.last.gradient)
        fall = -self.last.change @ gradient
        if fall > 1.5 * rise:
            self.step_share /= 2
        else:
            self.step_share = min(self.largest_share, 1.5 * self.step_share)
        if fall > 4 * rise:
            return self.last
        if diverging:
            self.largest_share /= 2
            self.step_share = self.largest_share
            return self.best.scaled(self.largest_share)
        return None

    def _too_wide(self, gradient: Floats) -> bool:
        """Tell whether the model's values are over twice as wide as the data's.

        That is the sign of a second well. The mismatch hides it, as it is in units of the model's widths.
        """

        def variance(term_means: Floats) -> float:
            mean, square = term_means[self.terms.index[[R, A]]].mean(axis=(1, 2))
            return float(square - mean**2)

        return variance(self.data_means + gradient) > 4 * variance(self.data_means)

    def _abandon_quartic(self) -> None:
        """Hold b at zero for good, and go back to the best Gaussian action.

        A smaller mismatch at b > 0 may only mean that the chains had not yet found the other well.
        """
        self.escapes = MOST_ESCAPES
        self.best = self.best_gaussian
        self.step_share = self.largest_share = 1.0

    def _take(self, step: Step) -> None:
        """Take the largest of the step, its half, ... that goes at most halfway to losing normalisability."""
        for share in [*0.5 ** np.arange(MOST_HALVINGS), 0]:
            self.last = step.scaled(share)
            action = self.last.action(self.terms)
            twice_as_far = replace(step.scaled(2 * share).action(self.terms), b=action.b)
            with suppress(InputError):
                twice_as_far.require_normalisable()
                self.chains.retarget(action.require_normalisable(), step.fields)
                return
            if share <= 0.2 and not self.second_well_risk:
                self.quartic_released = True  # Gaussian actions have come as near as they can.

    def _plan_samples(self, at_noise_level: bool) -> None:
        """Lower the noise once the mismatch is down to it. Two epochs running at the lowest end the fit."""
        at_final_noise = False
        if at_noise_level:
            if self.inflation > MOST_INFLATION:
                self.thin = min(2 * self.thin, MOST_THIN)
            else:
                at_final_noise = self.samples == self.final_samples
                self.samples = min(self.samples * SAMPLE_GROWTH, self.final_samples)
        self.converged = at_final_noise and self.was_at_final_noise
        self.was_at_final_noise = at_final_noise
