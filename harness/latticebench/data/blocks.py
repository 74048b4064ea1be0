"""Samples of one size at one temperature: the form in which every task gets its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench import bits
from latticebench.ensemble import Ensemble
from latticebench.errors import InputError
from latticebench.ising.model import Ising, count_unlike
from latticebench.statistics.autocorrelation import Split

SITES_AT_ONCE = 2**20

Counts = tuple[NDArray[np.int64], NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
class Part:
    """A block's samples from one file or array."""

    positions: NDArray[np.int64] | range
    """Where they stand among all the rows given."""
    read: Callable[[slice], NDArray[Any]]
    chains: int = 1
    counts: Callable[[], Counts] | None = None
    """Their unlike bonds and up spins, if those were stored."""


@dataclass(frozen=True, eq=False)
class Block:
    size: int
    temperature: float | None
    coupling: float
    spins: bool
    """Whether the rows are packed spins, or real values."""
    parts: tuple[Part, ...]

    @property
    def samples(self) -> int:
        return sum(len(part.positions) for part in self.parts)

    @property
    def split(self) -> Split:
        """Rows whose chains are unknown count as one chain."""
        return Split(self.samples, self.parts[0].chains if len(self.parts) == 1 else 1)

    @property
    def model(self) -> Ising:
        if not self.spins:
            raise InputError(
                "the data should be spins (+1 and -1, 1 and 0, or booleans), and has other values"
            )
        if self.temperature is None:
            raise InputError("the data's temperature is not known: give --temperature")
        return Ising(self.size, self.size, self.temperature, self.coupling)

    def chunks(self, sites: int = SITES_AT_ONCE) -> Iterator[NDArray[Any]]:
        step = max(1, sites // self.size**2)
        for part in self.parts:
            for first in range(0, len(part.positions), step):
                yield part.read(slice(first, first + step))

    def counts(self) -> Counts:
        """Each sample's unlike bonds and up spins."""
        stored = [part.counts for part in self.parts if part.counts]
        pieces = (
            [read() for read in stored] if len(stored) == len(self.parts) else map(self._count, self.chunks())
        )
        unlike, up = map(np.concatenate, zip(*pieces, strict=True))
        return unlike, up

    def _count(self, packed: NDArray[np.uint8]) -> Counts:
        up = np.bitwise_count(packed).sum(axis=1, dtype=np.int64)
        return count_unlike(bits.unpack(packed, self.size, self.size)), up


def stored_counts(ensemble: Ensemble, point: int) -> Counts:
    size, coupling = (ensemble.attributes[point][name] for name in ("size", "coupling"))
    energy, magnetization = (ensemble.read(point, name) for name in ("energy", "magnetization"))
    unlike, up = (energy / (2 * coupling) + 1) * size**2, (magnetization + 1) * (size**2 / 2)
    return np.rint(unlike).astype(np.int64), np.rint(up).astype(np.int64)


def blocks_of(ensemble: Ensemble, points: Sequence[int] | None = None, first: int = 0) -> Iterator[Block]:
    for point in range(len(ensemble.attributes)) if points is None else points:
        facts = ensemble.attributes[point]
        if "columns" in facts:
            raise InputError(
                f"the ensemble's lattice is {facts['size']} x {facts['columns']}, and not square"
            )
        counts = partial(stored_counts, ensemble, point) if facts.get("coupling") else None
        positions = range(first, first := first + facts["samples"])
        part = Part(positions, partial(ensemble.read, point, "configurations"), facts["chains"], counts)
        yield Block(
            facts["size"],
            facts.get("temperature"),
            facts.get("coupling", 1.0),
            facts["model"] != "phi4",
            (part,),
        )
