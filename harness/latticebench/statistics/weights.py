"""Weighted samples: when they can be trusted, and their errors by the jackknife."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from latticebench.checks import Check, Status
from latticebench.statistics.autocorrelation import Floats, Split
from latticebench.statistics.metric import Metric

MOST_BLOCKS = 64
LEAST_BLOCKS = 16
LEAST_ESS = 100
HEAVIEST_SAMPLE = 0.01


def independent_blocks(split: Split, tau: float) -> int:
    """Count the runs of rows into which the samples can be cut, with little correlation between them."""
    return min(max(int(split.samples / (1 + 20 * (tau - 0.5))), split.chains), MOST_BLOCKS)


def block_numbers(samples: int, blocks: int) -> NDArray[np.int64]:
    """Return the block of each sample, when they are cut into runs of nearly equal length."""
    return np.arange(samples) * blocks // samples


def leave_one_out(sums: NDArray[Any]) -> Floats:
    """From sums by block, return first the total, and then the total without each block in turn."""
    total = sums.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - sums])


def jackknife_error(estimates: Floats) -> Floats:
    """Return the standard error of estimates made from the rows that `leave_one_out` gives."""
    return np.sqrt((len(estimates) - 2) * estimates[1:].var(axis=0))


def trusted(ess: ArrayLike, heaviest: ArrayLike, blocks: int) -> NDArray[np.bool_]:
    """Say whether weighted averages and their errors can be believed.

    `heaviest` is the largest share of the weight that one independent sample has, or could have.
    A large ess alone is not enough: it knows nothing of the tail that was never sampled.
    """
    return (
        (np.asarray(ess) >= LEAST_ESS) & (np.asarray(heaviest) <= HEAVIEST_SAMPLE) & (blocks >= LEAST_BLOCKS)
    )


def unseen(values: NDArray[Any]) -> float:
    """Estimate the largest value in three times as many samples, if the tail is exponential.

    The estimate comes from well inside the tail. Judged by its largest values, a run that happened to miss
    the tail would look the safest.
    """
    rank = min(20, len(values) // 50)
    if not rank:
        return float(values.max())
    inner, outer = np.partition(values, [-10 * rank, -rank])[[-10 * rank, -rank]]
    return float(outer + (outer - inner) * math.log10(3 * rank))


class Weights:
    """Importance weights exp(exponents) for the rows of a `Split`, cut into blocks for the jackknife.

    `distant` is how many rows each independent sample is worth beyond what `tau` accounts for.

    - `values` are the weights divided by the largest, which is exp(`top`).
    - `ess` is the effective number of independent samples, and `fraction` the share that weighting keeps.
    - `ceiling` is the weight that a longer run would meet, and `heaviest` the share that one sample may have.

    Sums and averages come as arrays, in the order of `leave_one_out`. `metric` turns one into a value with
    an error, and may be given any function of them.
    """

    def __init__(self, exponents: Floats, split: Split, tau: float, distant: float = 1.0) -> None:
        self.distant = distant
        self.top = float(exponents.max())
        self.values = np.exp(exponents - self.top)
        total = self.values.sum()
        inflation = 2 * tau * distant
        self.fraction = float(total**2 / (self.values @ self.values) / split.samples)
        self.ess = self.fraction * split.samples / inflation
        self.ceiling = math.exp(min(unseen(exponents) - self.top, 300))
        self.heaviest = inflation * max(self.ceiling, 1) / total
        self.blocks = independent_blocks(split, tau)
        self.trusted = bool(trusted(self.ess, self.heaviest, self.blocks))
        self._starts = -(-np.arange(self.blocks) * split.samples // self.blocks)
        self.totals = np.maximum(self.sums(self.values), 1e-100)  # One block may hold all the weight.

    def overlap(self, name: str) -> Check:
        """Check that the samples cover the target distribution well enough to be reweighted to it."""
        detail = (
            f"{self.ess:.0f} effective samples, and one may have {min(self.heaviest, 1):.2%} of the weight"
        )
        return Check(name, Status.PASS if self.trusted else Status.INCONCLUSIVE, detail)

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sum some values without weights."""
        return leave_one_out(np.add.reduceat(values, self._starts))

    def averages(self, values: NDArray[Any]) -> NDArray[Any]:
        """Average some values with the weights."""
        return self.sums(self.values * values) / self.totals

    def log_mean(self) -> Floats:
        """Return the logarithm of the mean weight."""
        counts = leave_one_out(np.diff(self._starts, append=len(self.values)))
        return self.top + np.log(self.totals / counts)

    def metric(self, estimates: Floats) -> Metric:
        """Return the estimate from all the samples, with its jackknife error."""
        return Metric(float(estimates[0]), float(jackknife_error(estimates) * math.sqrt(self.distant)))
