"""Finding burn-in and thinning from a pilot run.

The pilot grows by half again each round. A point is settled once the last three quarters of it span
many times the lag at which every watched series has lost nine tenths of its autocorrelation. Drift
counts as autocorrelation, so a pilot that is still relaxing does not settle.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.statistics.autocorrelation import Floats, Split, lagged_sums

FORGOTTEN = 0.1

Observer = Callable[[NDArray[np.int64], int], Iterable[NDArray[Any]]]
"""Takes each point's steps between records and a count, and yields [point, series, chain, record]."""


@dataclass(frozen=True)
class Schedule:
    """The steps to discard and the steps between samples. It is not `settled` if tuning gave up."""

    burn_in: int
    thin: int
    settled: bool = True


def lags_needed(sites: int, split: Split) -> int:
    """Return how many decorrelation lags each chain of the pilot must span.

    Small lattices get more: they are cheap, and their slowest changes are rare ones.
    """
    in_all = max(128, min(split.samples // 16, 512), min(2**18 // sites, 2048))
    return max(12, -(-in_all // split.chains))


def pilot_records(sites: int, split: Split) -> int:
    """Return about the most records of one series that a pilot holds, over all its chains."""
    return 12 * split.chains * lags_needed(sites, split)


def forgetting_lag(series: NDArray[Any], most: int) -> float:
    """Return the lag, interpolated, at which the autocorrelation falls to FORGOTTEN, if that is by `most`."""
    if not np.ptp(series):
        return 0.0
    deviations: Floats = series - series.mean()
    sums = lagged_sums(deviations, most + 1)
    length = series.shape[1]
    correlation = sums / sums[0] * length / (length - np.arange(most + 1))
    low = np.flatnonzero(correlation <= FORGOTTEN)
    if not low.size:
        return math.inf
    before, after = correlation[low[0] - 1 : low[0] + 1]
    return float(low[0] - (FORGOTTEN - after) / (before - after))


def run_pilot(observe: Observer, sites: int, split: Split, limits: Sequence[int]) -> list[Schedule]:
    """Find each point's schedule within its limit of steps, and leave its chains burnt in."""
    needed = lags_needed(sites, split)
    # Room for the noise in the pilot's lag, and in the ess that a short run will report.
    margin = 1 + 3 / math.sqrt(needed * split.chains) + min(500 / split.samples, 1)
    points = range(len(limits))
    found: dict[int, Schedule] = {}
    history: list[NDArray[Any]] = []
    done = 0
    spacing = 1
    count = 2 * math.ceil(needed * 2 / 3)
    while True:
        for point, limit in enumerate(limits):
            if point not in found and done + spacing * count > limit:
                affordable_thin = max(1, min(4 * spacing, limit // (4 * split.length)))
                found[point] = Schedule(done, affordable_thin, settled=False)
        active = [point for point in points if point not in found]
        if not active:
            return [found[point] for point in points]
        history += observe(np.array([spacing if point in active else 0 for point in points]), count)
        done += spacing * count
        whole = np.concatenate(history, axis=-1)
        recent = whole[..., whole.shape[-1] // 4 :]
        longest_lag = recent.shape[-1] // needed
        for point in active:
            lag = max(forgetting_lag(series, longest_lag) for series in recent[point])
            if lag <= longest_lag:
                found[point] = Schedule(done, max(1, math.ceil(lag * spacing * margin)))
        if longest_lag >= 6:  # Keep every other record, ending with the last, so that memory stays bounded.
            whole = whole[..., (whole.shape[-1] - 1) % 2 :: 2]
            spacing *= 2
        history = [whole]
        count = whole.shape[-1] // 2
