"""Sampling one point from start to finish, on any backend's kernel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check
from latticebench.ising.observables import NAMES, Estimates
from latticebench.ising.strategy import choose_chains
from latticebench.ising.tuning import LEAST_MOVES
from latticebench.sampling import stream
from latticebench.sampling.options import SamplingOptions
from latticebench.spins import observables, storage
from latticebench.spins.chains import MOST_RUNGS, VALUES_PER_CALL, Chains, build_ladder
from latticebench.spins.measures import Series
from latticebench.spins.model import Model
from latticebench.spins.plans import Moves
from latticebench.spins.starts import kinds
from latticebench.statistics.autocorrelation import MANY_CHAINS, Floats, Mean, Memory, Split
from latticebench.statistics.equilibrium import check_equilibrium
from latticebench.statistics.metric import Metric
from latticebench.statistics.pilot import Schedule, lags_needed, run_pilot
from latticebench.statistics.significance import student

LEAST_CHAINS = 16  # Run however few are kept, so that every start is tried several times.
UPDATE_LIMIT = 2**30  # Of one chain in a pilot.
STEPS_A_RUNG = 32  # Before the pilot, which sees the lowest rung alone.
RETRIES = 4
SUSPICIOUS = 1e-3  # Chains that disagree or drift with a chance below this run on.

Sink = Callable[[int, NDArray[Any]], None]
"""Takes the number of a record, and stored[chain, record] from there on. A retry starts again from 0."""


def watched(series: Series) -> Series:
    return {
        name: np.abs(v) if name == "magnetization" else v for name, v in series.items() if name != "imbalance"
    }


@dataclass(frozen=True)
class Sample:
    """What one point gave. The series are [chain, record], of the kept chains and then any others."""

    model: Model
    moves: Moves
    rungs: int
    schedule: Schedule
    split: Split
    series: Series

    @property
    def whole(self) -> Split:
        return Split(self.series["energy"].size, len(self.series["energy"]))

    def rows(self, values: Floats) -> Floats:
        return self.split.rows(values[: self.split.chains])

    def mean(self, values: Floats) -> Mean:
        """Of the kept samples. Its error is from the scatter between chains, so no slow change escapes it."""
        whole, share = self.whole, self.whole.samples / self.split.samples
        scatter = whole.mean(values, whole.length - 1)
        return scatter._replace(value=float(self.rows(values).mean()), error=scatter.error * math.sqrt(share))

    @cached_property
    def memory(self) -> Memory:
        """Tempering can hide a long faint tail from the window. The scatter between chains still shows it."""
        series = watched(self.series).values()
        tau, window = self.whole.slowest(series)
        scattered = max(self.mean(values).inflation for values in series) / 2
        return Memory(scattered if scattered > tau * (1 + 6 / math.sqrt(self.whole.chains)) else tau, window)

    @cached_property
    def disagreement(self) -> tuple[float, str]:
        """The chance of so large a difference between two kinds of start, and the series that shows it."""
        count, tests = kinds(self.model), [(1.0, "")]
        for name, values in watched(self.series).items():
            means = (values - values[0, 0]).mean(axis=1)
            for one, other in combinations([means[kind::count] for kind in range(count)], 2):
                freedom = len(one) + len(other) - 2
                variance = (len(one) * one.var() + len(other) * other.var()) / freedom
                error = math.sqrt(variance * (1 / len(one) + 1 / len(other)))
                tests.append((student(Mean(one.mean() - other.mean(), error, 1.0, freedom)), name))
        p_value, name = min(tests)
        return min(1.0, p_value * len(tests)), name

    def steady(self, alarm: float) -> Check:
        """Whether tuning ended, and the chains were long enough and did not drift."""
        name, series = f"equilibrium, {self.model}", watched(self.series).values()
        return check_equilibrium(name, self.schedule, self.whole, self.memory, series, alarm)

    @cached_property
    def estimates(self) -> Estimates:
        energy, absolute = self.series["energy"], np.abs(self.series["magnetization"])
        values, floors = dict.fromkeys(NAMES, Metric(math.nan, math.nan)), dict.fromkeys(NAMES, 0.0)
        if self.model.discrete:
            magnetic = np.array([self.rows(absolute**power).mean() for power in (1, 2, 4)])
            floors = observables.unseen(self.model, energy.mean(), magnetic, self.split.samples)
        rivals = self.model.description.rivalry(self.model) < math.inf
        for name, term in observables.terms(self.model, energy, absolute, self._average).items():
            mean = self.mean(term)
            values[name] = Metric(
                mean.value, max(mean.error, floors[name]) if rivals else mean.error or floors[name]
            )
        return Estimates(values, *self.memory)

    def _average(self, values: Floats) -> float:
        """Exact for a constant."""
        return float(values[0, 0] + self.rows(values - values[0, 0]).mean())


class Sampling(SamplingOptions[Any]):
    def split(self, model: Model) -> Split:
        chains = self.chains or max(choose_chains(16 * model.sites, self.samples), LEAST_CHAINS)
        return Split(self.samples, min(chains, self.samples))

    def memory(self, model: Model) -> int:
        """About the most bytes that sampling and analysing a point takes."""
        split, tempered = self.split(model), Moves.choose(model, self.algorithm).algorithm == "tempering"
        chains, rungs = split.chains + LEAST_CHAINS, min(2 + model.rows, MOST_RUNGS) if tempered else 1
        spins = model.sites * chains * (14 * rungs if model.discrete else 40)
        tables = model.sites * (200 + 100 * min(self.threads, chains // LEAST_CHAINS))
        records = split.length + 12 * lags_needed(
            model.sites, Split(self.samples, max(split.chains, LEAST_CHAINS))
        )
        return spins + tables + 24 * VALUES_PER_CALL + 160 * chains * records

    def run(self, model: Model, sink: Sink | None = None) -> Sample:
        split, moves = self.split(model), Moves.choose(model, self.algorithm)
        running = max(split.chains, LEAST_CHAINS)
        self.progress.begin(f"Equilibrating {model}")
        ladder = build_ladder(self.sampler, model, self.seed, moves, self.threads)

        def begin() -> Chains:
            return Chains(self.sampler, model, model.key(self.seed), moves, ladder, running, self.threads)

        chains, schedule = begin(), Schedule(0, 1)
        pilot = Split(max(self.samples, running), running)
        usual = min(UPDATE_LIMIT // chains.cost, 2**20)
        limit = self.tuning_limit or max(usual, 64 * lags_needed(model.sites, pilot))
        thinnest = max(limit // 256, MANY_CHAINS)  # Past this, correlated samples are the lesser evil.
        if self.thin is None or self.burn_in is None:
            chains.advance(min(STEPS_A_RUNG * (len(ladder) - 1), limit))
            schedule = self._tune(chains, pilot, limit)
        if self.burn_in is not None:
            chains = begin() if chains.step else chains  # So that the burn-in is exactly the one asked for.
            chains.advance(self.burn_in)
        thin = self.thin or max(min(schedule.thin, thinnest), -(-LEAST_MOVES // moves.sweeps))
        for _ in range(1 + RETRIES):
            schedule = replace(schedule, burn_in=chains.step, thin=thin)
            sample = Sample(
                model, moves, len(ladder), schedule, split, self._record(chains, split, thin, sink)
            )
            if self.burn_in is not None or not schedule.settled or chains.step > limit:
                break
            # Where the pilot missed a slow change, this run becomes part of the burn-in.
            if self.thin is None and sample.memory.tau > 1 and thin < thinnest:
                thin = min(math.ceil(thin * 2 * sample.memory.tau), 8 * thin, thinnest)
            elif sample.disagreement[0] < SUSPICIOUS or sample.steady(SUSPICIOUS).p_value is not None:
                chains.advance(chains.step)
            else:
                break
        return sample

    def _tune(self, chains: Chains, split: Split, limit: int) -> Schedule:
        def observe(steps: NDArray[np.int64], count: int) -> Iterator[Floats]:
            for frames in chains.record(int(steps[0]), count):
                yield np.array([list(watched(frames.series).values())])

        return run_pilot(observe, chains.model.sites, split, [limit])[0]

    def _record(self, chains: Chains, split: Split, thin: int, sink: Sink | None) -> Series:
        model, first, blocks = chains.model, 0, []
        self.progress.begin(f"Sampling {model}", split.length)
        for configurations, series in chains.record(thin, split.length):
            block = slice(first, first := first + configurations.shape[1])
            if model.discrete and (self.algorithm == "auto" or self.thin is None):
                self._apply_symmetries(model, block, configurations, series)
            if sink:
                kept = configurations[: split.chains]
                stored = (
                    storage.pack(model.name, kept)
                    if model.discrete
                    else np.arctan2(kept[:, :, 1], kept[:, :, 0])
                )
                sink(block.start, stored)
            blocks.append(series)
            self.progress.advance(configurations.shape[1])
        return {name: np.hstack([series[name] for series in blocks]) for name in blocks[0]}

    def _apply_symmetries(self, model: Model, block: slice, spins: NDArray[np.int8], series: Series) -> None:
        """Reverse and shift at random, at no cost in energy, so that every copy of an order appears."""
        if model.symmetric:
            signs = 1 - 2 * stream.coins(model.key(self.seed), len(spins), block).astype(np.int8)
            spins *= signs[..., None]
            series["magnetization"] = series["magnetization"] * signs + 0.0
        if model.description.shifts:
            shifted = stream.coins(model.key(self.seed, "shift"), len(spins), block)
            spins[shifted] = np.roll(spins[shifted], model.columns, axis=1)
