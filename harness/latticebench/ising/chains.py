"""Packed Ising chains, as the driver uses them. Many points share one call of the kernel."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError, InputError
from latticebench.ising.contract import Batch, Point, Records, Sampler
from latticebench.ising.layout import LANES, Layout
from latticebench.ising.model import SquareIsing
from latticebench.ising.plain import as_sampler
from latticebench.ising.start import default_start
from latticebench.ising.strategy import choose_update
from latticebench.plugins.guards import checked
from latticebench.sampling import bits, stream
from latticebench.sampling.chains import Chains, Frames, Settings, Steps
from latticebench.sampling.model import LatticeModel
from latticebench.sampling.plain import PlainSampler
from latticebench.statistics.pilot import pilot_records

BYTES_PER_CALL = 2**24
LEAST_WORDS = 64  # A sweep of fewer words costs no less.
TUNING_UPDATES = 2**37

# A batch is as many points as stay within all of these.
SITES_IN_A_BATCH = 2**28
SAMPLES_IN_A_BATCH = 2**22
PILOT_RECORDS_IN_A_BATCH = 2**25


def bytes_per_record(batch: Batch, configurations: bool) -> int:
    stored = bits.packed_size(batch.layout.sites) if configurations else 0
    return len(batch.points) * batch.layout.chains * (16 + stored)


def watches_staggered(point: Point) -> bool:
    """Whether the staggered magnetisation can be a slow mode that neither E nor |m| reveals.

    On a cold frustrated lattice it only tells where the wall is, which no observable depends on.
    """
    model = point.model
    local_and_warm = point.update.algorithm == "metropolis" and model.reduced_coupling > -0.5
    return model.coupling < 0 and (local_and_warm or not model.frustrated)


class IsingChains(Chains[Records]):
    site_cost = 1

    def __init__(
        self, kernel: Sampler | PlainSampler, batch: Batch, start: NDArray[np.uint32], threads: int
    ) -> None:
        super().__init__([point.model for point in batch.points], batch.layout.chains)
        self.batch = batch
        self.sampler = as_sampler(kernel)
        self.opened = self.sampler.open(batch, start, threads)
        self.costs = np.array([point.update.cost for point in batch.points], float)
        self.most_steps = np.array([stream.MOVE_LIMIT / point.update.moves for point in batch.points])

    @classmethod
    def layout(cls, model: LatticeModel, settings: Settings) -> Layout:
        return Layout.choose(model.rows, model.columns, cls.running(model, settings))

    @classmethod
    def batch_size(cls, model: LatticeModel, settings: Settings) -> int:
        layout = cls.layout(model, settings)
        room = min(
            SITES_IN_A_BATCH // (LANES * layout.groups * layout.words),
            SAMPLES_IN_A_BATCH // settings.samples,
            PILOT_RECORDS_IN_A_BATCH // pilot_records(model.sites, cls.split(model, settings)),
        )
        return max(1, room)

    @classmethod
    def plan(cls, models: Sequence[SquareIsing], settings: Settings) -> Batch:
        offered = as_sampler(settings.kernel).algorithms
        points = (
            Point(
                model,
                model.key(settings.seed, settings.label),
                choose_update(model, settings.algorithm, offered),
            )
            for model in models
        )
        return Batch(cls.layout(models[0], settings), tuple(points))

    @classmethod
    def memory(cls, models: Sequence[SquareIsing], settings: Settings, keep: bool) -> int:
        batch = cls.plan(models, settings)
        layout = batch.layout
        start = 8 * len(models) * layout.groups * layout.words
        walls = 40 * layout.chains * (layout.rows + layout.columns)
        records = 3 * max(BYTES_PER_CALL, bytes_per_record(batch, keep))
        return as_sampler(settings.kernel).memory(batch, settings.threads) + start + walls + records

    @classmethod
    def open(cls, models: Sequence[SquareIsing], settings: Settings) -> Self:
        batch = cls.plan(models, settings)
        start = np.stack([default_start(batch.layout, point) for point in batch.points])
        return cls(settings.kernel, batch, start, settings.threads)

    def method(self, point: int) -> dict[str, Any]:
        return {"algorithm": self.batch.points[point].update.algorithm}

    def moves(self, point: int) -> int:
        return self.batch.points[point].update.moves

    def affordable_steps(self, point: int) -> int:
        update = self.batch.points[point].update
        updates_a_step = self.batch.layout.sites * max(self.count, LANES) * update.moves
        return min(TUNING_UPDATES // updates_a_step, 2**22 // update.cost)

    def thinning(self, point: int, wanted: int, limit: int) -> int:
        thin = super().thinning(point, wanted, limit)
        # Hot Wolff moves flip one spin each, so an even number would keep the parity of the magnetisation.
        if self.batch.points[point].update.algorithm == "wolff" and thin % 2 == 0:
            return thin + 1
        return thin

    def load(self, steps: Steps) -> float:
        """Spare lanes cost as much as used ones, and a measurement as much as a sweep."""
        layout = self.batch.layout
        sweeps = steps * self.costs
        updates = (float(sweeps.sum()) + 1) * LANES * max(layout.words, LEAST_WORDS) * layout.groups
        in_turn = float(sweeps.max()) + 1
        return max(updates / self.sampler.updates_per_call, in_turn / self.sampler.sweeps_per_call)

    def records_per_call(self, keep: bool) -> int:
        return BYTES_PER_CALL // bytes_per_record(self.batch, keep)

    def call(self, thin: Steps, count: int, keep: bool) -> Records:
        if (self.steps + thin * float(count) >= self.most_steps).any():
            raise InputError("a chain may make at most 2^56 moves")
        records = self.opened.record(self.steps.copy(), thin.copy(), count, keep)
        if not isinstance(records, Records):
            raise ContractError(f"record returned {type(records).__name__}, not Records")
        shape = len(thin), self.count, count
        checked(records.unlike, "record, for unlike,", shape, np.int64)
        checked(records.up, "record, for up,", shape, np.int64)
        stored = bits.packed_size(self.batch.layout.sites) if keep else 0
        checked(records.configurations, "record, for configurations,", (*shape, stored), np.uint8)
        return records

    def frames(self, records: Records, keep: bool, first: int | None = None) -> list[Frames]:
        sites, frames = self.batch.layout.sites, []
        for point, unlike, up, rows in zip(self.batch.points, *records, strict=True):
            if first is not None:
                reverse = stream.coins(point.key, self.count, slice(first, first + up.shape[1]))
                up += reverse * (sites - 2 * up)
                if keep:
                    bits.negate(rows, sites, reverse)
            frames.append(Frames(point.model.series_of_counts(unlike, up), rows if keep else None))
        return frames

    def watch(self, thin: Steps, count: int) -> Iterator[NDArray[np.int64]]:
        """The pilot watches the unlike bonds, |M| and, where it matters, the staggered |M|."""
        layout = self.batch.layout
        staggered = np.array([watches_staggered(point) for point in self.batch.points])
        for records in self.record(thin, count, keep=bool(staggered.any())):
            series = [records.unlike, np.abs(2 * records.up - layout.sites)]
            if staggered.any():
                agreeing = np.bitwise_count(records.configurations ^ checkerboard(layout))
                order = np.abs(2 * agreeing.sum(axis=-1, dtype=np.int64) - layout.sites)
                series.append(order * staggered[:, None, None])
            yield np.stack(series, axis=1)


def checkerboard(layout: Layout) -> NDArray[np.uint8]:
    rows, columns = (np.arange(side).astype(np.int8) % 2 for side in (layout.rows, layout.columns))
    return bits.pack(rows[:, None] ^ columns)
