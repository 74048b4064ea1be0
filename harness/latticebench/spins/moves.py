"""The moves in a step of the two spin kernels, chosen from the parameters alone (docs/models.md)."""

from dataclasses import dataclass, replace
from typing import Any, Self

from latticebench.sampling.plain import PlainSampler
from latticebench.sampling.spin_model import SpinModel

CLUSTER_COST = 6  # In sweeps, roughly.


@dataclass(frozen=True)
class Moves:
    """One step of one rung: some sweeps, then perhaps a cluster move, then perhaps a jump."""

    algorithm: str
    sweeps: int = 1
    clusters: bool = False
    jumps: bool = False

    @classmethod
    def for_spins(cls, model: SpinModel, algorithm: str) -> Self:
        clusters = model.clusters_help and model.reversible
        if algorithm == "auto" and model.temperature < model.freezing_temperature:
            algorithm = "tempering"
        elif algorithm == "auto":
            algorithm = "hybrid" if clusters else "metropolis"
        if algorithm == "metropolis":
            return cls(algorithm)
        return cls(algorithm, 6 if clusters else 3, clusters, jumps=model.jump_signs() is not None)

    @classmethod
    def for_vectors(cls, algorithm: str) -> Self:
        return cls(algorithm) if algorithm == "metropolis" else cls("hybrid", sweeps=3, clusters=True)

    def made_by(self, kernel: Any) -> Self:
        """A plain sampler makes as many sweeps of its own algorithm, and none of the other moves."""
        if isinstance(kernel, PlainSampler):
            return replace(self, algorithm=kernel.only_algorithm, clusters=False, jumps=False)
        return self

    @property
    def count(self) -> int:
        return self.sweeps + self.clusters + self.jumps

    @property
    def cost(self) -> int:
        return self.sweeps + CLUSTER_COST * (self.clusters + self.jumps)
