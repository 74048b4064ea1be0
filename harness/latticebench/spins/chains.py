"""Open chains of one point, driven in calls of bounded time and memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError
from latticebench.plugins.guards import checked
from latticebench.sampling import stream
from latticebench.spins.contract import DiscretePlan, Records, XYPlan
from latticebench.spins.measures import Measures, Series
from latticebench.spins.model import Model
from latticebench.spins.plans import Moves, discrete_plan, xy_plan
from latticebench.spins.starts import discrete_start, xy_start

VALUES_PER_CALL = 2**22
UPDATES_PER_CALL = 2**28

MOST_RUNGS = 128
SCOUTS = 16
SCOUTING_STEPS = 48
RUNG_SPACING = 1.1  # In 1 / T, times the spread of the energy. About four swaps in ten are then accepted.
THAW = 1.35  # A ladder reaches this many times the freezing temperature.


class Frames(NamedTuple):
    configurations: NDArray[Any]
    """As the kernel gave them: [chain, record, ...]."""
    series: Series
    """Each is [chain, record]."""


class Chains:
    def __init__(
        self,
        kernel: Any,
        model: Model,
        key: stream.Key,
        moves: Moves,
        temperatures: Sequence[float],
        chains: int,
        threads: int,
    ) -> None:
        self.model, self.chains, self.step, self.measures = model, chains, 0, Measures(model)
        self.cost = moves.cost * len(temperatures) * max(model.sites, 64)
        self.plan: DiscretePlan | XYPlan
        if model.discrete:
            self.plan = discrete_plan(model, key, moves, temperatures)
            self.opened = kernel.open(discrete_start(model, key, chains, len(temperatures)), threads)
        else:
            self.plan, self.opened = (
                xy_plan(model, key, moves),
                kernel.open(xy_start(model, key, chains), threads),
            )
        self.steps_per_call = max(1, UPDATES_PER_CALL // (chains * self.cost))

    def advance(self, steps: int) -> None:
        for done in range(0, steps, self.steps_per_call):
            self._call(min(self.steps_per_call, steps - done), 1)

    def record(self, thin: int, count: int) -> Iterator[Frames]:
        block = max(1, min(VALUES_PER_CALL // (self.chains * self.model.sites), self.steps_per_call // thin))
        for first in range(0, count, block):
            self.advance(early := max(thin - self.steps_per_call, 0))
            yield self._measure(self._call(thin - early, records := min(block, count - first)), records)

    def _call(self, thin: int, count: int) -> Any:
        result = self.opened.record(self.plan, self.step, thin, count)
        self.step += thin * count
        return result

    def _measure(self, result: Any, count: int) -> Frames:
        shape, sites = (self.chains, count), self.model.sites
        if not self.model.discrete:
            found = checked(result, "record", (*shape, 2, sites), np.float32)
            series = self.measures.of_vectors(found.reshape(-1, 2, sites))
            if not np.isfinite(series["energy"]).all():
                raise ContractError("record returned NaN or infinity")
        elif isinstance(result, Records):
            found = checked(result.spins, "record, for spins,", (*shape, sites), np.int8)
            sums = checked(result.sums, "record, for sums,", (*shape, len(self.model.links) + 1), np.int64)
            series = self.measures.of_spins(found.reshape(-1, sites), sums.reshape(-1, sums.shape[-1]))
        else:
            raise ContractError(f"record returned {type(result).__name__}, not Records")
        return Frames(found, {name: values.reshape(shape) for name, values in series.items()})


def build_ladder(kernel: Any, model: Model, seed: int, moves: Moves, threads: int) -> list[float]:
    """Temperatures from the model's own upwards, found by cooling a few chains a rung at a time."""
    if moves.algorithm != "tempering":
        return [model.temperature]
    key, moves = model.key(seed, "ladder"), replace(moves, jumps=False)
    ladder = [THAW * max(model.description.freezing(model), model.temperature)]
    scouts = Chains(kernel, model, key, moves, ladder, SCOUTS, threads)
    while True:
        scouts.plan, beta = discrete_plan(model, key, moves, ladder[-1:]), 1 / ladder[-1]
        scouts.advance(SCOUTING_STEPS // (1 if len(ladder) == 1 else 4))
        energies = np.hstack([frames.series["energy"] for frames in scouts.record(1, SCOUTING_STEPS)])
        # The spread within each chain, as those that have frozen differently have no bearing on a swap.
        spread = model.sites * np.sqrt((energies - energies[:, :1]).var(axis=1).mean())
        if spread * beta < 1e-6:
            return [model.temperature, *reversed(ladder)]
        colder = float(f"{1 / (beta + min(RUNG_SPACING / spread, beta)):.5g}")
        if colder <= model.temperature or len(ladder) + 1 == MOST_RUNGS:
            return [model.temperature, *reversed(ladder)]
        ladder.append(colder)
