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
    """Into how many runs of rows the samples can be cut, with little correlation between the runs."""
    return min(max(int(split.samples / (1 + 20 * (tau - 0.5))), split.chains), MOST_BLOCKS)


def block_numbers(samples: int, blocks: int) -> NDArray[np.int64]:
    return np.arange(samples) * blocks // samples


def leave_one_out(sums: NDArray[Any]) -> Floats:
    """From sums by block: first the total, and then the total without each block in turn."""
    total = sums.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - sums])


def jackknife_error(estimates: Floats) -> Floats:
    """For estimates made from the rows that `leave_one_out` gives."""
    return np.sqrt((len(estimates) - 2) * estimates[1:].var(axis=0))


def trusted(ess: ArrayLike, heaviest: ArrayLike, blocks: int) -> NDArray[np.bool_]:
    """`heaviest` is the largest share of the weight that one independent sample has, or could have.

    A large ess alone is not enough: it knows nothing of the tail that was never sampled.
    """
    return (
        (np.asarray(ess) >= LEAST_ESS) & (np.asarray(heaviest) <= HEAVIEST_SAMPLE) & (blocks >= LEAST_BLOCKS)
    )


def unseen(values: NDArray[Any]) -> float:
    """What three times as many samples would reach, if the tail is exponential.

    It comes from well inside the tail. Judged by its largest values, a run that happened to miss the
    tail would look the safest.
    """
    rank = min(20, len(values) // 50)
    if not rank:
        return float(values.max())
    inner, outer = np.partition(values, [-10 * rank, -rank])[[-10 * rank, -rank]]
    return float(outer + (outer - inner) * math.log10(3 * rank))


class Weights:
    """Importance weights exp(exponents) for the rows of a `Split`, cut into blocks for the jackknife.

    `distant` is how many rows each independent sample is worth beyond what `tau` accounts for.
    """

    def __init__(self, exponents: Floats, split: Split, tau: float, distant: float = 1.0) -> None:
        self.top, self.distant = float(exponents.max()), distant
        self.values = np.exp(exponents - self.top)
        total, inflation = self.values.sum(), 2 * tau * distant
        self.fraction = float(total**2 / (self.values @ self.values) / split.samples)
        self.ess = self.fraction * split.samples / inflation
        self.ceiling = math.exp(min(unseen(exponents) - self.top, 300))
        self.heaviest = inflation * max(self.ceiling, 1) / total
        self.blocks = independent_blocks(split, tau)
        self.trusted = bool(trusted(self.ess, self.heaviest, self.blocks))
        self._starts = -(-np.arange(self.blocks) * split.samples // self.blocks)
        self.totals = np.maximum(self.sums(self.values), 1e-100)  # One block may hold all the weight.

    def overlap(self, name: str) -> Check:
        detail = (
            f"{self.ess:.0f} effective samples, and one may have {min(self.heaviest, 1):.2%} of the weight"
        )
        return Check(name, Status.PASS if self.trusted else Status.INCONCLUSIVE, detail)

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Plain sums, as `leave_one_out` gives them."""
        return leave_one_out(np.add.reduceat(values, self._starts))

    def averages(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.sums(self.values * values) / self.totals

    def log_mean(self) -> Floats:
        return self.top + np.log(self.totals / leave_one_out(np.diff(self._starts, append=len(self.values))))

    def metric(self, estimates: Floats) -> Metric:
        return Metric(float(estimates[0]), float(jackknife_error(estimates) * math.sqrt(self.distant)))
