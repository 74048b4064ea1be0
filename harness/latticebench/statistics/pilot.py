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
    burn_in: int
    thin: int
    settled: bool = True


def lags_needed(sites: int, split: Split) -> int:
    """How many decorrelation lags each chain of the pilot must span.

    Small lattices get more: they are cheap, and their slowest changes are rare ones.
    """
    in_all = max(128, min(split.samples // 16, 512), min(2**18 // sites, 2048))
    return max(12, -(-in_all // split.chains))


def forgetting_lag(series: NDArray[Any], most: int) -> float:
    """The lag, interpolated, at which the autocorrelation falls to FORGOTTEN. Infinite if past `most`."""
    deviations: Floats = series - series.mean()
    sums = lagged_sums(deviations, most + 1)
    if not np.ptp(series):
        return 0.0
    correlation = sums / sums[0] * series.shape[1] / (series.shape[1] - np.arange(most + 1))
    if not (low := np.flatnonzero(correlation <= FORGOTTEN)).size:
        return math.inf
    before, after = correlation[low[0] - 1 : low[0] + 1]
    return float(low[0] - (FORGOTTEN - after) / (before - after))


def run_pilot(observe: Observer, sites: int, split: Split, limits: Sequence[int]) -> list[Schedule]:
    """Leaves each point's chains at the end of its burn-in."""
    needed = lags_needed(sites, split)
    # Room for the noise in the pilot's lag, and in the ess that a short run will report.
    margin = 1 + 3 / math.sqrt(needed * split.chains) + min(500 / split.samples, 1)
    found: dict[int, Schedule] = {}
    history: list[NDArray[Any]] = []
    done, spacing, count = 0, 1, 2 * -(-needed * 2 // 3)
    while True:
        for p, limit in enumerate(limits):
            if p not in found and done + spacing * count > limit:
                found[p] = Schedule(
                    done, max(1, min(4 * spacing, limit // (4 * split.length))), settled=False
                )
        if not (active := [p for p in range(len(limits)) if p not in found]):
            return [found[p] for p in range(len(limits))]
        history += observe(spacing * np.isin(range(len(limits)), active).astype(np.int64), count)
        done += spacing * count
        whole = np.concatenate(history, axis=-1)
        recent = whole[..., whole.shape[-1] // 4 :]
        most = recent.shape[-1] // needed
        for p in active:
            if (lag := max(forgetting_lag(series, most) for series in recent[p])) <= most:
                found[p] = Schedule(done, max(1, math.ceil(lag * spacing * margin)))
        if most >= 6:
            whole, spacing = whole[..., (whole.shape[-1] - 1) % 2 :: 2], 2 * spacing
        history, count = [whole], whole.shape[-1] // 2
