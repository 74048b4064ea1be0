"""Samples of one size at one temperature: the form in which every task gets its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import NOT_SPINS, InputError
from latticebench.ising.model import Ising, count_unlike
from latticebench.results.ensemble import SERIES, Ensemble
from latticebench.sampling import bits
from latticebench.spins import storage
from latticebench.spins.catalogue import MODELS
from latticebench.spins.measures import Measures, Series
from latticebench.spins.model import Model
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
    series: Callable[[], Series] | None = None
    """For another model, the stored energies, magnetisations and any occupancies."""
    equilibrated: bool = True
    """False if the run that made them could not show that."""


@dataclass(frozen=True, eq=False)
class Block:
    size: int
    temperature: float | None
    coupling: float
    spins: bool
    """Whether the rows are spins at one bit each. If not, and there is no `kind`, they are real values."""
    parts: tuple[Part, ...]
    kind: str | None = None
    """A model other than square-lattice Ising. Its rows are as `latticebench.spins.storage` keeps them."""
    crystal_field: float | None = None
    biquadratic: float | None = None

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
            raise InputError(NOT_SPINS)
        if self.temperature is None:
            raise InputError("the data's temperature is not known: give --temperature")
        return Ising(self.size, self.size, self.temperature, self.coupling)

    @property
    def point(self) -> Model:
        """The same for a block with a `kind`."""
        assert self.kind is not None
        values = {name: getattr(self, name) for name in ("temperature", *MODELS[self.kind].defaults)}
        for name in (name for name, value in values.items() if value is None):
            raise InputError(
                f"the data's {name.replace('_', ' ')} is not known: give --{name.replace('_', '-')}"
            )
        return Model(self.kind, self.size, self.size, **values)

    def chunks(self, sites: int = SITES_AT_ONCE) -> Iterator[NDArray[Any]]:
        step = max(1, sites // self.size**2)
        for part in self.parts:
            for first in range(0, len(part.positions), step):
                yield part.read(slice(first, first + step))

    def series(self) -> Series:
        """For a block with a `kind`: each sample's energy, magnetisation and, with vacancies, occupancy."""
        stored = [part.series for part in self.parts if part.series]
        measure = partial(measure_stored, Measures(self.point))
        pieces = (
            [read() for read in stored]
            if len(stored) == len(self.parts)
            else list(map(measure, self.chunks()))
        )
        return {
            name: np.concatenate([piece[name] for piece in pieces]) for name in SERIES[self.point.name][1:]
        }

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


def measure_stored(measures: Measures, rows: NDArray[Any]) -> Series:
    model = measures.model
    if not model.discrete:
        return measures.of_vectors(storage.vectors(rows))
    spins = storage.unpack(model.name, rows, model.rows).reshape(len(rows), -1)
    return measures.of_spins(spins) | {"occupancy": np.count_nonzero(spins, axis=1) / model.sites}


def stored_series(ensemble: Ensemble, point: int) -> Series:
    return {name: ensemble.read(point, name) for name in SERIES[ensemble.attributes[point]["model"]][1:]}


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
        kind = facts["model"] if facts["model"] in MODELS else None
        counts = partial(stored_counts, ensemble, point) if facts.get("coupling") and not kind else None
        series = partial(stored_series, ensemble, point) if kind else None
        positions = range(first, first := first + facts["samples"])
        read = partial(ensemble.read, point, "configurations")
        part = Part(positions, read, facts["chains"], counts, series, facts.get("equilibrated", True))
        yield Block(
            facts["size"],
            facts.get("temperature"),
            facts.get("coupling", 1.0),
            storage.planes(kind) == 1 if kind else facts["model"] != "phi4",
            (part,),
            kind,
            facts.get("crystal_field"),
            facts.get("biquadratic"),
        )
