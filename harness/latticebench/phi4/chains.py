"""Chains of real fields, as the driver uses them. Their moves are fitted to the action, and then frozen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latticebench.errors import ContractError
from latticebench.phi4.action import Action
from latticebench.phi4.contract import Fields, Plan, Reals
from latticebench.phi4.model import FieldModel
from latticebench.plugins.guards import checked
from latticebench.sampling import stream
from latticebench.sampling.chains import Chains, Frames, Settings, Steps
from latticebench.sampling.plain import PlainChains, PlainSampler
from latticebench.statistics.autocorrelation import Floats

VALUES_PER_CALL = 2**21
UPDATES_PER_CALL = 2**26
TUNING_UPDATES = 2**31
LANES = 16  # Fewer chains cost no less.
ADAPTATIONS = 6
SMALL_SITES = 36


@dataclass
class PlainFields:
    """A plain sampler's chains, in the form of the contract."""

    chains: PlainChains

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        return self.chains.trajectory((plan.key0, plan.key1), move, thin * plan.sweeps, count).astype(
            np.float32
        )


def open_fields(kernel: Any, model: FieldModel, start: Reals, threads: int) -> Fields:
    if isinstance(kernel, PlainSampler):
        return PlainFields(PlainChains(kernel, model, start))
    return kernel.open(start, threads)


def fitted_plan(action: Action, key: stream.Key, fields: Floats, clusters: int) -> Plan:
    """Fit each site's step to its mean curvature, and its reflection to its slope in the local field."""
    a, b = action.a.ravel(), action.b.ravel()
    local_field = fields @ action.hopping - action.r.ravel()
    curvature = np.maximum(2 * a + 12 * b * (fields**2).mean(axis=0), np.sqrt(b))
    slope = (fields * local_field).mean(axis=0) / ((local_field**2).mean(axis=0) + 1e-30)
    centres = np.where(b > 0, np.maximum(slope, 1 / curvature), 1 / curvature)
    # On a large lattice short Metropolis steps do better, as they disturb over-relaxation less.
    sweeps, widths = (6, 3.0) if action.sites <= SMALL_SITES else (3, 1.2)
    return Plan.of(action, key, widths / np.sqrt(curvature), centres, sweeps, clusters)


class FieldChains(Chains[Reals]):
    """The chains of one action. They start at random, and `retarget` takes them on to another."""

    def __init__(self, kernel: Any, model: FieldModel, key: stream.Key, count: int, threads: int) -> None:
        super().__init__([model], count)
        self.kernel, self.model, self.key, self.threads = kernel, model, key, threads
        self.plain = isinstance(kernel, PlainSampler)
        self.move = 0
        """The number of the next move in the stream."""
        a, b = model.action.a.ravel(), model.action.b.ravel()
        words = stream.words(key, stream.Purpose.START, 0, np.arange(model.sites), np.arange(count)[:, None])
        start = (words[0] / 2**31 - 1) / np.sqrt(np.abs(a) + np.sqrt(b))
        self.opened = self.open_at(start.astype(np.float32))
        self.plan = self.plan_for(start)

    @classmethod
    def memory(cls, models: Sequence[FieldModel], settings: Settings, keep: bool) -> int:
        return 150 * models[0].sites * max(cls.running(models[0], settings), LANES) + 24 * VALUES_PER_CALL

    @classmethod
    def open(cls, models: Sequence[FieldModel], settings: Settings) -> Self:
        (model,) = models
        key = model.key(settings.seed, settings.label)
        chains = cls(settings.kernel, model, key, cls.running(model, settings), settings.threads)
        for _ in range(ADAPTATIONS):
            fields = np.concatenate(list(chains.record(1, 2 + 64 // chains.count)), axis=1)
            chains.plan = chains.plan_for(fields)
        chains.steps[0] = 0  # The burn-in is counted from when the moves are frozen.
        return chains

    @property
    def action(self) -> Action:
        return self.model.action

    def open_at(self, start: Reals) -> Fields:
        return open_fields(self.kernel, self.model, start, self.threads)

    def plan_for(self, fields: Reals | Floats) -> Plan:
        return fitted_plan(self.action, self.key, self.model.flat(fields), clusters=0 if self.plain else 1)

    def retarget(self, action: Action, fields: Reals) -> None:
        """Carry on from the last of fields[chain, record] under a nearby action, and fit the moves to it."""
        self.model = self.model.with_action(action)
        self.models = [self.model]
        self.opened = self.open_at(np.ascontiguousarray(fields[:, -1]))
        self.plan = self.plan_for(fields)

    def reverse(self, fields: Reals) -> None:
        """Carry on from fields[chain, site] or from their negatives, chosen by a heat bath.

        A weak linear term on many sites ties every large cluster to the ghost, and so stops it flipping.
        """
        words = stream.words(self.key, stream.Purpose.FIELD_SIGN, self.move, 0, np.arange(self.count))[0]
        flipped = 2 * (words + 0.5) / 2**32 - 1 < np.tanh(fields @ self.action.r.ravel())
        self.opened = self.open_at(np.where(flipped[:, None], -fields, fields))

    def method(self, point: int) -> dict[str, Any]:
        return {"algorithm": self.kernel.only_algorithm if self.plain else "hybrid"}

    def moves(self, point: int) -> int:
        return self.plan.sweeps + self.plan.clusters

    @property
    def values(self) -> int:
        """The values that the kernel holds, counting spare lanes."""
        return max(self.count, LANES) * self.model.sites

    def affordable_steps(self, point: int) -> int:
        return min(TUNING_UPDATES // (self.values * self.moves(point)), 2**18)

    def load(self, steps: Steps) -> float:
        return int(steps[0]) / max(1, UPDATES_PER_CALL // (self.values * self.moves(0)))

    def records_per_call(self, keep: bool) -> int:
        return VALUES_PER_CALL // self.values

    def call(self, thin: Steps, count: int, keep: bool) -> Reals:
        fields = self.opened.record(self.plan, self.move, int(thin[0]), count)
        self.move += int(thin[0]) * count * self.moves(0)
        checked(fields, "record", (self.count, count, self.model.sites), np.float32)
        if not np.isfinite(fields).all():
            raise ContractError("record returned NaN or infinity")
        return fields

    def frames(self, records: Reals, keep: bool, first: int | None = None) -> list[Frames]:
        measured = self.model.measure(records.reshape(-1, *self.model.shape))
        series = {name: values.reshape(records.shape[:2]) for name, values in measured.items()}
        if first is not None and self.action.reversible:
            coins = stream.coins(self.key, self.count, slice(first, first + records.shape[1]))
            signs = 1 - np.float32(2) * coins
            series["magnetization"] *= signs
            if keep:
                records *= signs[..., None]
        return [Frames(series, records if keep else None)]
