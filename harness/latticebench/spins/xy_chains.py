"""Chains of unit vectors, as the driver uses them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latticebench.errors import ContractError
from latticebench.plugins.guards import checked
from latticebench.sampling import stream
from latticebench.sampling.chains import Frames, Settings, Steps
from latticebench.sampling.model import in_pieces
from latticebench.sampling.plain import PlainChains, PlainSampler
from latticebench.spins.chains import SpinChains, working_memory
from latticebench.spins.contract import Reals, XYChains, XYPlan
from latticebench.spins.moves import Moves
from latticebench.spins.planar import PlanarModel
from latticebench.spins.plans import xy_plan


def angles_of(vectors: Reals) -> Reals:
    """Turn vectors[..., (cos, sin), site] into angles[..., site]."""
    return np.arctan2(vectors[..., 1, :], vectors[..., 0, :])


@dataclass
class PlainVectors:
    """A plain sampler's chains of angles, in the form of the contract."""

    chains: PlainChains

    def record(self, plan: XYPlan, step: int, thin: int, count: int) -> Reals:
        angles = self.chains.trajectory((plan.key0, plan.key1), step * plan.sweeps, thin * plan.sweeps, count)
        return np.stack([np.cos(angles), np.sin(angles)], axis=2).astype(np.float32)


def open_vectors(kernel: Any, model: PlanarModel, start: Reals, threads: int) -> XYChains:
    if isinstance(kernel, PlainSampler):
        return PlainVectors(PlainChains(kernel, model, angles_of(start)))
    return kernel.open(start, threads)


class PlanarChains(SpinChains[Reals]):
    def __init__(
        self, kernel: Any, model: PlanarModel, key: stream.Key, step: Moves, start: Reals, threads: int
    ) -> None:
        """The chains begin at start[chain, (cos, sin), site]."""
        super().__init__(model, key, step, len(start), rungs=1)
        self.model = model
        self.plan = xy_plan(model, key, step)
        self.opened = open_vectors(kernel, model, start, threads)

    @classmethod
    def memory(cls, models: Sequence[PlanarModel], settings: Settings, keep: bool) -> int:
        return working_memory(models[0], cls.running(models[0], settings), settings.threads, 40)

    @classmethod
    def open(cls, models: Sequence[PlanarModel], settings: Settings) -> Self:
        (model,) = models
        key = model.key(settings.seed, settings.label)
        step = Moves.for_vectors(settings.algorithm).made_by(settings.kernel)
        start = model.site.components(model.start(key, cls.running(model, settings)))
        return cls(settings.kernel, model, key, step, start, settings.threads)

    def call(self, thin: Steps, count: int, keep: bool) -> Reals:
        vectors = self.opened.record(self.plan, int(self.steps[0]), int(thin[0]), count)
        return checked(vectors, "record", (self.count, count, 2, self.model.sites), np.float32)

    def frames(self, records: Reals, keep: bool, first: int | None = None) -> list[Frames]:
        """The cluster move already turns the whole lattice, so no symmetry is applied."""
        measured = in_pieces(self.model.measure_vectors, records.reshape(-1, *records.shape[2:]))
        if not np.isfinite(measured["energy"]).all():
            raise ContractError("record returned NaN or infinity")
        series = {name: values.reshape(records.shape[:2]) for name, values in measured.items()}
        return [Frames(series, angles_of(records) if keep else None)]
