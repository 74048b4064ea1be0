"""Chains of discrete spins, as the driver uses them, with the ladder of temperatures for tempering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from latticebench.errors import ContractError
from latticebench.plugins.guards import checked
from latticebench.sampling import stream
from latticebench.sampling.chains import Frames, Settings, Steps
from latticebench.sampling.plain import PlainChains, PlainSampler
from latticebench.sampling.spin_model import SpinModel
from latticebench.spins.chains import SpinChains, working_memory
from latticebench.spins.contract import DiscreteChains, DiscretePlan, Records, Spins
from latticebench.spins.moves import Moves
from latticebench.spins.plans import discrete_plan

MOST_RUNGS = 128
STEPS_A_RUNG = 32  # Before the pilot, which sees the lowest rung alone.
SCOUTS = 16
SCOUTING_STEPS = 48
RUNG_SPACING = 1.1  # In 1 / T, times the spread of the energy. About four swaps in ten are then accepted.
THAW = 1.35  # A ladder reaches this many times the freezing temperature.


@dataclass
class PlainSpins:
    """A plain sampler's chains, in the form of the contract. They use the lowest rung alone."""

    chains: PlainChains
    model: SpinModel

    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        spins = self.chains.trajectory((plan.key0, plan.key1), step * plan.sweeps, thin * plan.sweeps, count)
        return Records(spins, self.model.sums(spins.reshape(*spins.shape[:2], *self.model.shape)))


def open_spins(kernel: Any, model: SpinModel, start: Spins, threads: int) -> DiscreteChains:
    if isinstance(kernel, PlainSampler):
        return PlainSpins(PlainChains(kernel, model, start[:, 0]), model)
    return kernel.open(start, threads)


class DiscreteSpinChains(SpinChains[Records]):
    def __init__(
        self,
        kernel: Any,
        model: SpinModel,
        key: stream.Key,
        step: Moves,
        ladder: Sequence[float],
        start: Spins,
        threads: int,
    ) -> None:
        """Every rung of a chain begins at its start[chain, site]."""
        super().__init__(model, key, step, len(start), len(ladder))
        self.model = model
        self.plan = discrete_plan(model, key, step, ladder)
        self.opened = open_spins(kernel, model, np.repeat(start[:, None], len(ladder), axis=1), threads)
        self.shift_key = key
        """The key of the coins that shift samples from one sublattice to the other."""

    @classmethod
    def memory(cls, models: Sequence[SpinModel], settings: Settings, keep: bool) -> int:
        (model,) = models
        tempered = Moves.for_spins(model, settings.algorithm).algorithm == "tempering"
        rungs = min(2 + model.rows, MOST_RUNGS) if tempered else 1
        return working_memory(model, cls.running(model, settings), settings.threads, 14 * rungs)

    @classmethod
    def open(cls, models: Sequence[SpinModel], settings: Settings) -> Self:
        (model,) = models
        step = Moves.for_spins(model, settings.algorithm).made_by(settings.kernel)
        tempered = step.algorithm == "tempering" and not isinstance(settings.kernel, PlainSampler)
        ladder = find_ladder(model, step, settings) if tempered else [model.temperature]
        key = model.key(settings.seed, settings.label)
        start = model.start(key, cls.running(model, settings))
        chains = cls(settings.kernel, model, key, step, ladder, start, settings.threads)
        chains.shift_key = model.key(settings.seed, f"{settings.label}shift")
        return chains

    def warm_up(self, limit: int) -> None:
        self.advance(min(STEPS_A_RUNG * (self.rungs - 1), limit))

    def call(self, thin: Steps, count: int, keep: bool) -> Records:
        records = self.opened.record(self.plan, int(self.steps[0]), int(thin[0]), count)
        if not isinstance(records, Records):
            raise ContractError(f"record returned {type(records).__name__}, not Records")
        checked(records.spins, "record, for spins,", (self.count, count, self.model.sites), np.int8)
        checked(records.sums, "record, for sums,", (self.count, count, len(self.model.links) + 1), np.int64)
        return records

    def frames(self, records: Records, keep: bool, first: int | None = None) -> list[Frames]:
        model, (spins, sums) = self.model, records
        if first is not None:
            self.apply_symmetries(spins, slice(first, first + spins.shape[1]))
        measured = model.measure(spins.reshape(-1, *model.shape), sums.reshape(-1, sums.shape[-1]))
        series = {name: values.reshape(spins.shape[:2]) for name, values in measured.items()}
        return [Frames(series, model.site.pack(spins) if keep else None)]

    def apply_symmetries(self, spins: Spins, records: slice) -> None:
        """Reverse, and shift by a row, some of spins[chain, record, site], in place."""
        if self.model.reversible:
            spins *= 1 - 2 * stream.coins(self.key, self.count, records).astype(np.int8)[..., None]
        if self.model.has_two_sublattices:
            shifted = stream.coins(self.shift_key, self.count, records)
            spins[shifted] = np.roll(spins[shifted], self.model.columns, axis=1)


def find_ladder(model: SpinModel, step: Moves, settings: Settings) -> list[float]:
    """Return temperatures from the model's own upwards, found by cooling a few chains a rung at a time."""
    key, step = model.key(settings.seed, "ladder"), replace(step, jumps=False)
    above = [THAW * max(model.freezing_temperature, model.temperature)]
    start = model.start(key, SCOUTS)
    scouts = DiscreteSpinChains(settings.kernel, model, key, step, above, start, settings.threads)
    scouts.advance(SCOUTING_STEPS)
    while len(above) + 1 < MOST_RUNGS:
        sums = np.hstack([records.sums for records in scouts.record(1, SCOUTING_STEPS)])
        energies = model.energy_of_sums(sums)
        # Chains that have frozen differently have no bearing on a swap, so the spread is that within each.
        spread = np.sqrt((energies - energies[:, :1]).var(axis=1).mean())
        beta = 1 / above[-1]
        if spread * beta < 1e-6:
            break
        colder = float(f"{1 / (beta + min(RUNG_SPACING / spread, beta)):.5g}")
        if colder <= model.temperature:
            break
        above.append(colder)
        scouts.plan = discrete_plan(model, key, step, [colder])
        scouts.advance(SCOUTING_STEPS // 4)
    return [model.temperature, *reversed(above)]
