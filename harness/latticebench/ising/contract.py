"""The contract of the `ising-sample` kernel: advance resident chains, and record them."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.layout import Layout
from latticebench.ising.model import ALGORITHMS as ALGORITHMS
from latticebench.ising.model import SquareIsing
from latticebench.sampling import bits, stream


class Cluster(IntEnum):
    NONE = 0
    WOLFF = 1
    SWENDSEN_WANG = 2


@dataclass(frozen=True)
class Update:
    """One step: `sweeps` Metropolis sweeps, then at most one cluster move.

    A Wolff move flips every cluster that holds one of `seeds` random sites.
    """

    algorithm: str
    sweeps: int = 0
    cluster: Cluster = Cluster.NONE
    seeds: int = 0

    @classmethod
    def named(cls, algorithm: str, sweeps: int = 2, seeds: int = 3) -> Self:
        """Return the step of an algorithm. `sweeps` and `seeds` shape the hybrid step alone."""
        return {
            "metropolis": cls(algorithm, sweeps=1),
            "wolff": cls(algorithm, cluster=Cluster.WOLFF, seeds=1),
            "swendsen-wang": cls(algorithm, cluster=Cluster.SWENDSEN_WANG),
            "hybrid": cls(algorithm, sweeps, Cluster.WOLFF, seeds),
        }[algorithm]

    @property
    def moves(self) -> int:
        """Sweeps and cluster moves in a step. Step n begins with move n * moves of the stream."""
        return self.sweeps + (self.cluster != Cluster.NONE)

    @property
    def cost(self) -> int:
        """Roughly how many sweeps a step is worth."""
        return self.sweeps + {Cluster.NONE: 0, Cluster.WOLFF: 6, Cluster.SWENDSEN_WANG: 60}[self.cluster]


@dataclass(frozen=True)
class Point:
    """One parameter point, with the key of its random numbers and its moves."""

    model: SquareIsing
    key: stream.Key
    update: Update


@dataclass(frozen=True)
class Batch:
    """Parameter points that share a lattice and a number of chains, and so can run side by side."""

    layout: Layout
    points: tuple[Point, ...]

    def uses(self, cluster: Cluster) -> bool:
        return any(point.update.cluster == cluster for point in self.points)


class Records(NamedTuple):
    """Measurements, indexed [point, chain, record]."""

    unlike: NDArray[np.int64]
    """Bonds that join opposite spins."""
    up: NDArray[np.int64]
    """Spins that are +1."""
    configurations: NDArray[np.uint8]
    """With a last axis of bytes as `latticebench.sampling.bits` packs them, empty if none were asked for."""

    @classmethod
    def zeros(cls, batch: Batch, count: int, configurations: bool) -> Self:
        shape = len(batch.points), batch.layout.chains, count
        size = bits.packed_size(batch.layout.sites) if configurations else 0
        return cls(np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros((*shape, size), np.uint8))


class Chains(Protocol):
    """The chains of a batch, kept in whatever form and place suits the backend."""

    def record(
        self, done: NDArray[np.int64], thin: NDArray[np.int64], count: int, configurations: bool
    ) -> Records:
        """`count` times, advance point p by thin[p] steps (perhaps none) and measure it.

        Point p has taken done[p] steps so far. The records are new, writable arrays.
        """


class Sampler(ABC):
    """What a backend supplies as its `ising-sample` kernel."""

    algorithms: Collection[str] = ALGORITHMS
    updates_per_call: int = 2**26
    """Site updates that take a fraction of a second. Sets how often progress shows, never the bits."""
    sweeps_per_call: int = 2**20
    """The same for the sweeps of one chain, which follow one another however many processors are idle."""

    @abstractmethod
    def open(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> Chains:
        """Copy in the chains from `start`, uint32[points, groups, height, columns]."""

    @abstractmethod
    def memory(self, batch: Batch, threads: int) -> int:
        """Return about how many bytes of host memory the open chains need.

        Called before any work. A backend with memory of its own raises `InputError` if they cannot fit.
        """
