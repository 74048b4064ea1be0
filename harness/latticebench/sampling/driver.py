"""The one driver: find each point's burn-in and thinning, record it, and run on if that was too little."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.sampling.chains import Chains, Frames, Settings
from latticebench.sampling.lattice import spelled
from latticebench.sampling.model import LatticeModel, Measure, Series, in_pieces
from latticebench.sampling.sample import Sample
from latticebench.sampling.sites import unpack
from latticebench.statistics.autocorrelation import Split
from latticebench.statistics.pilot import Schedule, lags_needed, pilot_records, run_pilot

RETRIES = 4
SUSPICIOUS = 1e-3  # Chains that drift or disagree with a chance below this run on.
LEAST_LAGS = 128  # However large the lattice, a pilot may take this many steps for each lag that it needs.

Sink = Callable[[int, int, NDArray[Any]], None]
"""Takes a point's number, a record's number, and the stored rows[chain, record] from that record on.

A point that runs on is recorded afresh, from record 0.
"""


@dataclass(frozen=True)
class Wanted:
    """What a caller wants from the configurations, besides the series that the model measures."""

    sink: Sink | None = None
    measure: Callable[[Any], Measure] | None = None
    """Given a point, returns the measure whose series become `Sample.extra`."""
    most_measured: float = math.inf
    """That measure stops once it has seen this many samples."""


def chains_class(model: LatticeModel | type[LatticeModel]) -> type[Chains[Any]]:
    return resolve(registry().kernels[model.kernel].chains)


def batches(models: Sequence[LatticeModel], settings: Settings) -> Iterator[list[LatticeModel]]:
    """Cut some points of one model into those that run side by side."""
    for _, same_shape in groupby(models, lambda model: model.shape):
        points = list(same_shape)
        size = chains_class(points[0]).batch_size(points[0], settings)
        for first in range(0, len(points), size):
            yield points[first : first + size]


def memory(models: Sequence[LatticeModel], settings: Settings, keep: bool) -> int:
    """Return about the most bytes that sampling and analysing these points takes."""

    def of_batch(batch: list[LatticeModel]) -> int:
        kind, model = chains_class(batch[0]), batch[0]
        pilot = pilot_split(kind, model, settings)
        records = pilot.chains * kind.split(model, settings).length
        series = (16 * len(batch) + 80) * records + 64 * len(batch) * pilot_records(model.sites, pilot)
        return kind.memory(batch, settings, keep) + series

    return max(map(of_batch, batches(models, settings)))


def pilot_split(kind: type[Chains[Any]], model: LatticeModel, settings: Settings) -> Split:
    running = kind.running(model, settings)
    return Split(max(settings.samples, running), running)


def sample_scan(models: Sequence[LatticeModel], settings: Settings, wanted: Wanted) -> Iterator[Sample]:
    """Yield a `Sample` for each point, in order."""
    first = 0
    for batch in batches(models, settings):
        title = f"{spelled(batch[0].shape)}, points {first + 1} to {first + len(batch)} of {len(models)}"
        yield from BatchRun(batch, settings, wanted, first).run(title if len(batch) > 1 else str(batch[0]))
        first += len(batch)


def sample_point(
    model: LatticeModel, settings: Settings, measure: Measure | None = None, keep: bool = False
) -> Sample:
    """Sample one point. With `keep`, the sample has its configurations."""
    blocks: dict[int, NDArray[Any]] = {}

    def collect(point: int, first: int, rows: NDArray[Any]) -> None:
        if first == 0:
            blocks.clear()
        blocks[first] = rows

    wanted = Wanted(collect if keep else None, (lambda _: measure) if measure else None)
    (sample,) = sample_scan([model], settings, wanted)
    return replace(sample, configurations=np.concatenate(list(blocks.values()), axis=1)) if keep else sample


class BatchRun:
    """The work on one batch of points, from opening their chains to their samples."""

    def __init__(self, models: list[LatticeModel], settings: Settings, wanted: Wanted, first: int) -> None:
        self.models, self.settings, self.wanted = models, settings, wanted
        self.first = first
        """The number of the batch's first point in the whole scan."""
        self.kind = chains_class(models[0])
        self.split = self.kind.split(models[0], settings)
        self.pilot = pilot_split(self.kind, models[0], settings)

    def run(self, title: str) -> list[Sample]:
        settings = self.settings
        settings.progress.begin(f"Equilibrating {title}")
        chains = self.kind.open(self.models, settings)
        limits = [self.tuning_limit(chains, point) for point in range(len(self.models))]
        schedules = dict(enumerate(self.tune(chains, limits)))
        samples: dict[int, Sample] = {}
        for _ in range(1 + RETRIES):
            if any(chains.steps[point] > schedule.burn_in for point, schedule in schedules.items()):
                # The burn-in is exactly the one that was asked for, so these chains are thrown away.
                del chains  # They may fill a device.
                chains = self.kind.open(self.models, settings)
            chains.advance(self.for_each({p: s.burn_in - chains.steps[p] for p, s in schedules.items()}))
            settings.progress.begin(f"Sampling {title}", self.split.length)
            samples |= self.record(chains, schedules)
            retries = {p: self.retry(chains, p, samples[p], limits[p]) for p in schedules}
            schedules = {point: schedule for point, schedule in retries.items() if schedule}
            if not schedules:
                break
        return list(samples.values())

    def tuning_limit(self, chains: Chains[Any], point: int) -> int:
        least = LEAST_LAGS * lags_needed(self.models[point].sites, self.pilot)
        return self.settings.tuning_limit or max(chains.affordable_steps(point), least)

    def tune(self, chains: Chains[Any], limits: list[int]) -> list[Schedule]:
        """Find what the user has not given from a pilot, which then serves as the burn-in."""
        thin, burn_in = self.settings.thin, self.settings.burn_in
        if thin is not None and burn_in is not None:
            return [Schedule(burn_in, thin)] * len(self.models)
        chains.warm_up(min(limits))
        pilots = run_pilot(chains.watch, self.models[0].sites, self.pilot, limits)
        return [
            Schedule(
                burn_in=int(chains.steps[point]) if burn_in is None else burn_in,
                thin=thin or chains.thinning(point, pilot.thin, limits[point]),
                settled=pilot.settled,
            )
            for point, pilot in enumerate(pilots)
        ]

    def retry(self, chains: Chains[Any], point: int, sample: Sample, limit: int) -> Schedule | None:
        """Return a longer schedule if the sample shows a slow change that the pilot missed."""
        schedule, steps = sample.schedule, int(chains.steps[point])
        tuned_thin, tuned_burn_in = self.settings.thin is None, self.settings.burn_in is None
        if not (tuned_thin or tuned_burn_in) or not schedule.settled or steps > limit:
            return None
        if tuned_thin and sample.memory.tau > 1:
            factor = min(2 * sample.memory.tau, 8)
            thin = chains.thinning(point, math.ceil(factor * schedule.thin), limit)
            if thin > schedule.thin:
                return Schedule(steps if tuned_burn_in else schedule.burn_in, thin)
        if tuned_burn_in and min(sample.drift, sample.disagreement[0]) < SUSPICIOUS:
            return Schedule(2 * steps, schedule.thin)
        return None

    def record(self, chains: Chains[Any], schedules: dict[int, Schedule]) -> dict[int, Sample]:
        """Record the points that have a schedule, while the others stand still."""
        settings, wanted = self.settings, self.wanted
        # A user who names an algorithm and gives the thinning wants the chain's own dynamics.
        symmetrise = settings.algorithm == "auto" or settings.thin is None
        thin = self.for_each({point: schedule.thin for point, schedule in schedules.items()})
        series: dict[int, list[Series]] = {point: [] for point in schedules}
        extra: dict[int, list[Series]] = {point: [] for point in schedules}
        first = 0
        for records in chains.record(thin, self.split.length, keep=bool(wanted.sink or wanted.measure)):
            measuring = wanted.measure is not None and first * chains.count < wanted.most_measured
            frames = chains.frames(records, bool(wanted.sink) or measuring, first if symmetrise else None)
            for point in schedules:
                series[point].append(frames[point].series)
                if wanted.sink:
                    wanted.sink(self.first + point, first, rows_of(frames[point])[: self.split.chains])
                if measuring:
                    extra[point].append(self.measure(point, rows_of(frames[point])))
            count = frames[0].series["energy"].shape[1]
            settings.progress.advance(count)
            first += count
        return {
            point: Sample(
                self.models[point],
                self.split,
                joined(series.pop(point)),
                schedule,
                chains.method(point),
                joined(extra.pop(point)),
            )
            for point, schedule in schedules.items()
        }

    def measure(self, point: int, rows: NDArray[Any]) -> Series:
        assert self.wanted.measure is not None
        model = self.models[point]
        configurations = unpack(rows.reshape(-1, rows.shape[-1]), model.shape)
        found = in_pieces(self.wanted.measure(model), configurations)
        return {name: values.reshape(rows.shape[:2]) for name, values in found.items()}

    def for_each(self, steps: dict[int, Any]) -> NDArray[np.int64]:
        """Give the points that are named their steps, and the others none."""
        return np.array([steps.get(point, 0) for point in range(len(self.models))], np.int64)


def rows_of(frames: Frames) -> NDArray[Any]:
    assert frames.rows is not None
    return frames.rows


def joined(blocks: list[Series]) -> Series:
    """Join consecutive blocks of records."""
    if len(blocks) == 1:
        return blocks[0]
    return {name: np.hstack([block[name] for block in blocks]) for name in blocks[0]} if blocks else {}
