"""Reweight samples of a real action S to a complex action A: equations 12 and 13 of Bachtis's paper.

    A = A3 + g4 sum_diagonal phi phi + i theta,    theta = g5 sum phi^2
    <O> = sum O exp(S - A) / sum exp(S - A),       over the samples of S

An array of jackknife estimates holds the estimate from all samples, and then one without each block.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latticebench.phi4.action import Action
from latticebench.sampling.chains import Settings
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.weights import LEAST_BLOCKS, Weights, trusted
from latticebench_tasks.shared.phi4_sampling import sample_action

BINS = 80  # Of the weight function.
TAIL_SAMPLES = 20  # This many of the heaviest samples show where a yet unseen one may lie.
AMPLE_ESS = 1000  # From here on, a heavier sample is allowed, as the errors take it in.
HEAVIEST_IF_AMPLE = 0.05


class Reweighted(NamedTuple):
    """The result at one value of g4."""

    row: dict[str, Any]
    """The row of the table `reweighted`."""
    weight_function: pd.DataFrame
    """How the weight is spread over the source's action."""


class SourceSamples:
    """Samples of a source action S, each reduced to the few numbers that reweighting needs."""

    def __init__(self, settings: Settings, source: Action, a3: Action, g5: float) -> None:
        diagonal = Action.uniform(source.a.shape, 0, 0, 0, diagonal=-1)
        sample = sample_action(source, settings, lambda phi: {"a3": a3(phi), "diagonal": diagonal(phi)})
        self.a3 = sample.rows(sample.extra["a3"])
        self.diagonal_term = sample.rows(sample.extra["diagonal"])
        self.split = sample.split
        self.tau = sample.memory.tau
        self.settled = sample.schedule.settled

        self.source_action = source.sites * sample.rows(sample.series["energy"])
        self.abs_magnetization = np.abs(sample.rows(sample.series["magnetization"]))
        self.theta = g5 * source.sites * sample.rows(sample.series["phi_squared"])
        self.cosine, self.sine = np.cos(self.theta), np.sin(self.theta)
        self.bin_centres, self.bins = assign_bins(self.source_action)

    def reweight(self, g4: float) -> Reweighted:
        """Estimate the observables at this g4. They are NaN if the weights cannot be trusted."""
        real_action = self.a3 + g4 * self.diagonal_term
        weights = Weights(self.source_action - real_action, self.split, self.tau)
        # The complex weight exp(S - A) of a sample is cosine_part - i sine_part.
        cosine_part, sine_part = weights.values * self.cosine, weights.values * self.sine

        def weighted_sums(values: Floats | float) -> Any:
            return weights.sums(cosine_part * values) - 1j * weights.sums(sine_part * values)

        norm = weighted_sums(1.0)
        phase = np.abs(norm) / weights.totals
        norm[norm == 0] = np.inf  # One block holds all the weight.
        action = (weighted_sums(real_action) + 1j * weighted_sums(self.theta)) / norm
        magnetization = weighted_sums(self.abs_magnetization) / norm
        overlap = judge_overlap(weights, phase[0], self.tau)
        reliable = self.settled and overlap.trusted

        # The tail of the weights is long, so the jackknife alone runs low. Each error also has the shift
        # from one more sample, as heavy as the next may be, and as far out as the heaviest seen.
        tail = np.flatnonzero(weights.values >= np.partition(weights.values, -TAIL_SAMPLES)[-TAIL_SAMPLES])
        relative_phase = np.exp(-1j * self.theta[tail]) * np.conj(norm[0]) / abs(norm[0])
        action_shifts = relative_phase * (real_action[tail] + 1j * self.theta[tail] - action[0])
        magnetization_shifts = relative_phase * (self.abs_magnetization[tail] - magnetization[0])
        observables = {
            "action_re": (action.real, action_shifts.real),
            "action_im": (action.imag, action_shifts.imag),
            "abs_magnetization_re": (magnetization.real, magnetization_shifts.real),
            "abs_magnetization_im": (magnetization.imag, magnetization_shifts.imag),
            "mean_phase": (phase, phase[0] * (relative_phase.real - phase[0])),
        }
        row = {"g4": g4, "trusted": reliable, "ess": overlap.ess}
        for name, (estimates, shifts) in observables.items():
            value, error = weights.metric(estimates)
            error = math.hypot(error, overlap.heaviest * np.abs(shifts).max())
            row[name] = value if reliable else math.nan
            row[f"{name}_err"] = error if reliable else math.nan

        binned = np.bincount(self.bins, cosine_part, BINS) - 1j * np.bincount(self.bins, sine_part, BINS)
        binned /= norm[0]
        columns = {"source_action": self.bin_centres, "weight_re": binned.real, "weight_im": binned.imag}
        return Reweighted(row, pd.DataFrame({"g4": g4, "trusted": reliable, **columns}))


def assign_bins(values: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Return the centres of equal bins that span the values with a margin, and the bin of each value."""
    some = values[:: 1 + len(values) // 10**5]
    low, high = some.min(), some.max()
    margin = (high - low) / 10
    edges = np.linspace(low - margin, high + margin, BINS + 1)
    bins = ((values - edges[0]) / (edges[1] - edges[0])).astype(np.int64)
    return (edges[1:] + edges[:-1]) / 2, np.clip(bins, 0, BINS - 1)


class Overlap(NamedTuple):
    ess: float
    """The effective number of samples."""
    heaviest: float
    """The share of the total weight that one more sample may carry."""
    trusted: bool


def judge_overlap(weights: Weights, mean_phase: float, tau: float) -> Overlap:
    """Judge complex weights. Their phases cancel, which leaves fewer effective samples, each heavier."""
    ess = weights.ess * mean_phase**2
    # Whether the samples are ample is judged with the few heaviest capped, since their presence is luck.
    capped = np.minimum(weights.values, weights.ceiling)
    heaviest = 2 * tau * weights.ceiling / capped.sum() / mean_phase
    capped_ess = (capped.sum() * mean_phase) ** 2 / (capped @ capped) / (2 * tau)
    ample = capped_ess >= AMPLE_ESS and heaviest <= HEAVIEST_IF_AMPLE and weights.blocks >= LEAST_BLOCKS
    return Overlap(ess, heaviest, bool(ample or trusted(ess, weights.heaviest / mean_phase, weights.blocks)))
