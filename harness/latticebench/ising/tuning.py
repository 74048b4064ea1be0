"""Burn-in and thinning of Ising chains, from a pilot that looks at integer measurements alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Batch, Point, Records
from latticebench.ising.driver import Driver
from latticebench.sampling import bits
from latticebench.statistics.autocorrelation import Split
from latticebench.statistics.pilot import Schedule, lags_needed, run_pilot

SITE_UPDATE_LIMIT = 2**37
LEAST_MOVES = 3  # Between samples, so that a rare excitation is not seen twice.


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


def thinning(point: Point, steps: int) -> int:
    thin = max(steps, -(-LEAST_MOVES // point.update.moves))
    # Hot Wolff moves flip one spin each, so an even number would keep the parity of the magnetisation.
    return thin | (point.update.algorithm == "wolff")


def tune(driver: Driver, split: Split, limit: int | None) -> list[Schedule]:
    """Leaves each point's chains at the end of its burn-in."""
    batch = driver.batch
    configurations = any(map(watches_staggered, batch.points))

    def observe(steps: NDArray[np.int64], count: int) -> Iterator[NDArray[np.int64]]:
        return (watched(batch, records) for records in driver.record(steps, count, configurations))

    limits = [limit or default_limit(point, split) for point in batch.points]
    found = zip(batch.points, run_pilot(observe, batch.layout.sites, split, limits), strict=True)
    return [replace(schedule, thin=thinning(point, schedule.thin)) for point, schedule in found]
