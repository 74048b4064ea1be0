"""Weighted samples: when they can be trusted, and their errors by the jackknife."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from latticebench.statistics.autocorrelation import Floats, Split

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
