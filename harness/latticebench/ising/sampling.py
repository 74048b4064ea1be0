"""Sampling parameter points from start to finish, on any backend's kernel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Batch, Point, Sampler, Update
from latticebench.ising.driver import BYTES_PER_CALL, Driver, bytes_per_record
from latticebench.ising.layout import LANES, Layout
from latticebench.ising.model import Ising
from latticebench.ising.observables import Estimates, estimate
from latticebench.ising.start import default_start
from latticebench.ising.strategy import choose_chains, choose_update
from latticebench.ising.tuning import thinning, tune
from latticebench.sampling import bits, stream
from latticebench.sampling.options import SamplingOptions
from latticebench.statistics.autocorrelation import Split
from latticebench.statistics.pilot import Schedule, lags_needed

# A batch is as many points as stay within all of these. How points are batched changes no bit.
SITES_IN_A_BATCH = 2**28
SAMPLES_IN_A_BATCH = 2**22
PILOT_RECORDS_IN_A_BATCH = 2**25
RETRIES = 4

Sink = Callable[[int, int, NDArray[np.uint8]], None]
"""Takes a point's number, the number of a record, and packed[chain, record] from that record on.
A point that is run again starts again from record 0."""


@dataclass(frozen=True)
class Sample:
    """What one point gave. `unlike` and `up` are indexed [chain, record], as `split` describes."""

    model: Ising
    update: Update
    schedule: Schedule
    split: Split
    unlike: NDArray[Any]
    up: NDArray[Any]

    @cached_property
    def estimates(self) -> Estimates:
        return estimate(self.model, self.split, self.unlike, self.up)


@dataclass(frozen=True)
class Sampling(SamplingOptions[Sampler]):
    start: Callable[[Layout, Point], NDArray[np.uint32]] = default_start

    def batches(self, models: Sequence[Ising]) -> Iterator[Batch]:
        for (rows, columns), same_shape in groupby(models, lambda model: (model.rows, model.columns)):
            chains = min(self.chains or choose_chains(rows * columns, self.samples), self.samples)
            layout = Layout.choose(rows, columns, chains)
            points = [
                Point(
                    model, model.key(self.seed), choose_update(model, self.algorithm, self.sampler.algorithms)
                )
                for model in same_shape
            ]
            room = [
                SITES_IN_A_BATCH // (LANES * layout.groups * layout.words),
                SAMPLES_IN_A_BATCH // self.samples,
                PILOT_RECORDS_IN_A_BATCH // (1 + self._pilot_size(layout)),
            ]
            size = max(1, min(room))
            for first in range(0, len(points), size):
                yield Batch(layout, tuple(points[first : first + size]))

    def memory(self, batch: Batch, configurations: bool) -> int:
        """About the most bytes that sampling and analysing a batch takes."""
        layout, points = batch.layout, len(batch.points)
        start = 8 * points * layout.groups * layout.words + 40 * layout.chains * (
            layout.rows + layout.columns
        )
        series = (16 * points + 64) * self.samples + 64 * points * self._pilot_size(layout)
        block = 3 * max(BYTES_PER_CALL, bytes_per_record(batch, configurations))
        return self.sampler.memory(batch, self.threads) + start + series + block

    def run(self, models: Sequence[Ising], sink: Sink | None = None) -> Iterator[Sample]:
        """One `Sample` for each model, in order. Configurations go to `sink`, if there is one."""
        first = 0
        for batch in self.batches(models):
            last = first + len(batch.points)
            title = (
                f"{batch.layout.rows}x{batch.layout.columns}, points {first + 1} to {last} of {len(models)}"
            )
            split = Split(self.samples, batch.layout.chains)
            self.progress.begin(f"Equilibrating {title}")
            driver, schedules = self._equilibrate(batch, split)
            self.progress.begin(f"Sampling {title}", split.length)
            unlike, up = self._record(driver, split, schedules, sink, first)
            del driver  # Frees the chains, which may be on a device, before any others open.
            for p, point in enumerate(batch.points):
                sample = Sample(point.model, point.update, schedules[p], split, unlike[p], up[p])
                yield self._thin_further(sample, Batch(batch.layout, (point,)), sink, first + p)
            first = last

    def _thin_further(self, sample: Sample, batch: Batch, sink: Sink | None, number: int) -> Sample:
        """Where the pilot missed a rare slow change, run the same chains again with twice the thinning."""
        for _ in range(RETRIES if self.thin is None and sample.schedule.settled else 0):
            if sample.estimates.tau <= 1:
                break
            self.progress.begin(f"Thinning {sample.model} further", sample.split.length)
            schedule = replace(sample.schedule, thin=thinning(batch.points[0], 2 * sample.schedule.thin))
            driver = self._open(batch)
            driver.advance(np.array([schedule.burn_in]))
            (unlike,), (up,) = self._record(driver, sample.split, [schedule], sink, number)
            sample = replace(sample, schedule=schedule, unlike=unlike, up=up)
        return sample

    def _pilot_size(self, layout: Layout) -> int:
        tuned = self.thin is None or self.burn_in is None
        return tuned * 12 * layout.chains * lags_needed(layout.sites, Split(self.samples, layout.chains))

    def _open(self, batch: Batch) -> Driver:
        start = np.stack([self.start(batch.layout, point) for point in batch.points])
        return Driver(self.sampler, batch, start, self.threads)

    def _equilibrate(self, batch: Batch, split: Split) -> tuple[Driver, list[Schedule]]:
        if self.burn_in is None:
            driver = self._open(batch)
            schedules = tune(driver, split, self.tuning_limit)
            return driver, [replace(schedule, thin=self.thin or schedule.thin) for schedule in schedules]
        if self.thin is None:
            # The pilot's chains are thrown away, so that the burn-in is exactly the one asked for.
            pilots = tune(self._open(batch), split, self.tuning_limit)
            schedules = [replace(pilot, burn_in=self.burn_in) for pilot in pilots]
        else:
            schedules = [Schedule(self.burn_in, self.thin)] * len(batch.points)
        driver = self._open(batch)
        driver.advance(np.full(len(batch.points), self.burn_in))
        return driver, schedules

    def _record(
        self, driver: Driver, split: Split, schedules: list[Schedule], sink: Sink | None, first_point: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        points, sites = driver.batch.points, driver.batch.layout.sites
        counter = np.int32 if sites < 2**30 else np.int64
        unlike, up = np.empty((2, len(points), split.chains, split.length), counter)
        thin, first = np.array([schedule.thin for schedule in schedules]), 0
        for records in driver.record(thin, split.length, sink is not None):
            block = slice(first, first + records.up.shape[-1])
            for p, point in enumerate(points):
                # Reversing every spin costs no energy. Doing so at random makes both signs equally likely.
                if self.algorithm == "auto" or self.thin is None:
                    reverse = stream.coins(point.key, split.chains, block)
                    records.up[p] += reverse * (sites - 2 * records.up[p])
                    if sink:
                        bits.negate(records.configurations[p], sites, reverse)
                if sink:
                    sink(first_point + p, first, records.configurations[p])
            unlike[..., block], up[..., block], first = records.unlike, records.up, block.stop
            self.progress.advance(records.up.shape[-1])
        return unlike, up
