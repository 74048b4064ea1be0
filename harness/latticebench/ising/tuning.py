"""Finding burn-in and thinning from a pilot run, which looks at integer measurements alone.

The pilot grows by half again each round. A point is settled once the last three quarters of it span
many times the lag at which every watched series has lost nine tenths of its autocorrelation. Drift
counts as autocorrelation, so a pilot that is still relaxing does not settle.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench import bits
from latticebench.ising.contract import Batch, Point, Records
from latticebench.ising.driver import Driver
from latticebench.statistics.autocorrelation import Floats, Split, lagged_sums

FORGOTTEN = 0.1
SITE_UPDATE_LIMIT = 2**37
LEAST_MOVES = 3  # Between samples, so that a rare excitation is not seen twice.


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


def default_limit(point: Point, split: Split) -> int:
    """The most steps of a pilot. The lower bound is ample for `auto` on any lattice."""
    steps = SITE_UPDATE_LIMIT // (point.model.sites * max(split.chains, 32) * point.update.moves)
    return max(min(steps, 2**22 // point.update.cost), 128 * lags_needed(point.model.sites, split))


def watches_staggered(point: Point) -> bool:
    """Whether the staggered magnetisation can be a slow mode that neither E nor |m| reveals.

    On a cold frustrated lattice it only tells where the wall is, which no observable depends on.
    """
    model = point.model
    local_and_warm = point.update.algorithm == "metropolis" and model.reduced_coupling > -0.5
    return model.coupling < 0 and (local_and_warm or not model.frustrated)


def watched(batch: Batch, records: Records) -> NDArray[np.int64]:
    """[point, series, chain, record]: unlike bonds, |M|, and if it was asked for |staggered M|."""
    layout = batch.layout
    series = [records.unlike, np.abs(2 * records.up - layout.sites)]
    if records.configurations.size:
        rows, columns = (np.arange(side).astype(np.int8) % 2 for side in (layout.rows, layout.columns))
        agreeing = np.bitwise_count(records.configurations ^ bits.pack(rows[:, None] ^ columns))
        staggered = np.abs(2 * agreeing.sum(axis=-1, dtype=np.int64) - layout.sites)
        series.append(staggered * np.array([watches_staggered(p) for p in batch.points])[:, None, None])
    return np.stack(series, axis=1)


def forgetting_lag(series: NDArray[np.int64], most: int) -> float:
    """The lag, interpolated, at which the autocorrelation falls to FORGOTTEN. Infinite if past `most`."""
    deviations: Floats = series - series.mean()
    sums = lagged_sums(deviations, most + 1)
    if not sums[0]:
        return 0.0
    correlation = sums / sums[0] * series.shape[1] / (series.shape[1] - np.arange(most + 1))
    if not (low := np.flatnonzero(correlation <= FORGOTTEN)).size:
        return math.inf
    before, after = correlation[low[0] - 1 : low[0] + 1]
    return float(low[0] - (FORGOTTEN - after) / (before - after))


def thinning(point: Point, steps: float) -> int:
    thin = max(math.ceil(steps), -(-LEAST_MOVES // point.update.moves))
    # Hot Wolff moves flip one spin each, so an even number would keep the parity of the magnetisation.
    return thin | (point.update.algorithm == "wolff")


def tune(driver: Driver, split: Split, limit: int | None) -> list[Schedule]:
    """Leaves each point's chains at the end of its burn-in."""
    batch, needed = driver.batch, lags_needed(driver.batch.layout.sites, split)
    limits = [limit or default_limit(point, split) for point in batch.points]
    # Room for the noise in the pilot's lag, and in the ess that a short run will report.
    margin = 1 + 3 / math.sqrt(needed * split.chains) + min(500 / split.samples, 1)
    configurations = any(map(watches_staggered, batch.points))
    found: dict[int, Schedule] = {}
    history: list[NDArray[np.int64]] = []
    spacing, count = 1, 2 * -(-needed * 2 // 3)
    while True:
        for p, point in enumerate(batch.points):
            if p not in found and driver.done[p] + spacing * count > limits[p]:
                thin = thinning(point, min(4 * spacing, limits[p] // (4 * split.length)))
                found[p] = Schedule(int(driver.done[p]), thin, settled=False)
        if not (active := [p for p in range(len(limits)) if p not in found]):
            return [found[p] for p in range(len(limits))]
        steps = spacing * np.isin(range(len(limits)), active).astype(np.int64)
        history += (watched(batch, records) for records in driver.record(steps, count, configurations))
        whole = np.concatenate(history, axis=-1)
        recent = whole[..., whole.shape[-1] // 4 :]
        most = recent.shape[-1] // needed
        for p in active:
            lag = max(forgetting_lag(series, most) for series in recent[p])
            if lag <= most:
                found[p] = Schedule(int(driver.done[p]), thinning(batch.points[p], lag * spacing * margin))
        if most >= 6:
            whole, spacing = whole[..., (whole.shape[-1] - 1) % 2 :: 2], 2 * spacing
        history, count = [whole], whole.shape[-1] // 2
