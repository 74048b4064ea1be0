"""Reweighting to the complex action A = A4 + i theta, theta = g5 sum phi^2: equations 12 and 13."""

import math
from typing import Any

import numpy as np
import pandas as pd

from latticebench.phi4.action import Action
from latticebench.phi4.sampling import FieldSampling
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.weights import LEAST_BLOCKS, Weights, trusted

NAMES = ("action_re", "action_im", "abs_magnetization_re", "abs_magnetization_im", "mean_phase")
BINS = 80
HEAVIEST_SEEN = 20
AMPLE_ESS = 1000  # From here on, a heavier sample is allowed, as the errors take it in.
HEAVIEST_IF_AMPLE = 0.05


class Measured:
    """Samples of a source action, reduced to the terms of A."""

    def __init__(self, sampling: FieldSampling, source: Action, three: Action, g5: float) -> None:
        diagonal = Action.uniform(len(source.a), 0, 0, 0, diagonal=-1)
        sample = sampling.run(source, lambda fields: [three(fields), diagonal(fields)])
        (action, square, mean), (self.three, self.diagonal) = map(
            sample.rows, (sample.measured, sample.extra)
        )
        self.source, self.theta, self.absolute = (
            source.sites * action,
            g5 * source.sites * square,
            np.abs(mean),
        )
        self.split, self.tau, self.settled = sample.split, sample.memory.tau, sample.schedule.settled
        self.cosine, self.sine = np.cos(self.theta), np.sin(self.theta)
        low, high = np.quantile(self.source[:: 1 + len(action) // 10**5], [0, 1])
        self.edges = np.linspace(low - (high - low) / 10, high + (high - low) / 10, BINS + 1)
        self.bins = np.clip(
            ((self.source - self.edges[0]) / np.diff(self.edges)[0]).astype(np.int64), 0, BINS - 1
        )

    def at(self, g4: float) -> tuple[dict[str, Any], pd.DataFrame]:
        """The row of `reweighted`, and the weight function over the source's action."""
        action = self.three + g4 * self.diagonal
        weights = Weights(self.source - action, self.split, self.tau)
        real, imaginary = weights.values * self.cosine, weights.values * self.sine

        def total(values: Floats | float) -> Any:
            return weights.sums(real * values) - 1j * weights.sums(imaginary * values)

        norm = total(1.0)
        phase = np.abs(norm) / weights.totals
        norm[norm == 0] = np.inf  # One block holds all the weight.
        mean_action, absolute = (total(action) + 1j * total(self.theta)) / norm, total(self.absolute) / norm
        # The phases cancel, which leaves fewer effective samples and makes each count for more.
        ess = weights.ess * phase[0] ** 2
        # Trust is judged without the few heaviest samples, whose presence is luck. The errors keep them.
        typical = np.minimum(weights.values, weights.ceiling)
        heaviest = 2 * self.tau * weights.ceiling / typical.sum() / phase[0]
        steady_ess = (typical.sum() * phase[0]) ** 2 / (typical @ typical) / (2 * self.tau)
        amply = steady_ess >= AMPLE_ESS and heaviest <= HEAVIEST_IF_AMPLE and weights.blocks >= LEAST_BLOCKS
        reliable = self.settled and (amply or bool(trusted(ess, weights.heaviest / phase[0], weights.blocks)))
        row = {"g4": g4, "trusted": reliable, "ess": ess}

        # The tail of the weights is long, so the jackknife alone runs low. Each error also has the shift
        # from one more sample, as heavy as the next may be, and as far out as the heaviest seen.
        top = np.flatnonzero(weights.values >= np.partition(weights.values, -HEAVIEST_SEEN)[-HEAVIEST_SEEN])
        turn = np.exp(-1j * self.theta[top]) * np.conj(norm[0]) / abs(norm[0])
        shifts = (
            turn * (action[top] + 1j * self.theta[top] - mean_action[0]),
            turn * (self.absolute[top] - absolute[0]),
        )
        unseen = [part for shift in shifts for part in (shift.real, shift.imag)] + [
            phase[0] * (turn.real - phase[0])
        ]
        estimates = [mean_action.real, mean_action.imag, absolute.real, absolute.imag, phase]
        for name, values, shift in zip(NAMES, estimates, unseen, strict=True):
            value, error = weights.metric(values)
            error = math.hypot(error, heaviest * np.abs(shift).max())
            row[name], row[f"{name}_err"] = (value, error) if reliable else (math.nan, math.nan)
        function = (np.bincount(self.bins, real, BINS) - 1j * np.bincount(self.bins, imaginary, BINS)) / norm[
            0
        ]
        columns = {"g4": g4, "trusted": reliable, "source_action": (self.edges[1:] + self.edges[:-1]) / 2}
        return row, pd.DataFrame(columns | {"weight_re": function.real, "weight_im": function.imag})
