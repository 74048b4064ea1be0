"""Samples of one point: the form in which every task gets its data."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import NOT_SPINS, InputError
from latticebench.results.ensemble import Ensemble
from latticebench.sampling.catalogue import checked_point, stored_model
from latticebench.sampling.lattice import Shape, spelled
from latticebench.sampling.model import LatticeModel, Series
from latticebench.sampling.sites import Reals, Site, unpack
from latticebench.statistics.autocorrelation import Split

SITES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Piece:
    """A block's samples from one file, array or point of an ensemble."""

    positions: NDArray[np.int64] | range
    """Where they stand among all the rows that were given."""
    read: Callable[[slice], NDArray[Any]]
    chains: int = 1
    ours: bool = False
    """Whether latticebench sampled them, so that they are in order and never copies."""
    series: Callable[[], Series] | None = None
    """Reads the measurements that were stored with them."""
    equilibrated: bool = True
    """False if the run that made them could not show that."""


@dataclass(frozen=True, eq=False)
class Block:
    """All the samples of one model that have one shape and one set of parameters."""

    definition: type[LatticeModel] | None
    """The model's class. It is None for real values that belong to no model."""
    shape: Shape
    parameters: dict[str, float]
    """Those of the model's parameters that are known."""
    pieces: tuple[Piece, ...]

    def __str__(self) -> str:
        values = (f"{name}={value:.10g}" for name, value in self.parameters.items())
        return " ".join([spelled(self.shape), *values])

    @property
    def site(self) -> Site:
        return self.definition.site if self.definition else Reals()

    @property
    def size(self) -> int:
        """The lattice's first side, which tables call its size."""
        return self.shape[0]

    @property
    def sites(self) -> int:
        return math.prod(self.shape)

    @property
    def samples(self) -> int:
        return sum(len(piece.positions) for piece in self.pieces)

    @property
    def positions(self) -> NDArray[np.int64]:
        """Where each sample stands among all the rows that were given."""
        return np.concatenate([piece.positions for piece in self.pieces])

    @property
    def split(self) -> Split:
        """How the samples fall into chains. Rows whose chains are unknown count as one chain."""
        return Split(self.samples, self.pieces[0].chains if len(self.pieces) == 1 else 1)

    @property
    def ours(self) -> bool:
        return all(piece.ours for piece in self.pieces)

    @property
    def equilibrated(self) -> bool:
        return all(piece.equilibrated for piece in self.pieces)

    @cached_property
    def model(self) -> LatticeModel:
        """The point that the samples are of. Asking for it refuses data with a parameter that is unknown."""
        if self.definition is None:
            raise InputError(NOT_SPINS)
        missing = [name for name in self.definition.parameter_fields() if name not in self.parameters]
        if missing:
            words = missing[0].split("_")
            if self.ours:
                raise InputError(
                    f"this task needs one {' '.join(words)}, and the ensemble was sampled without one"
                )
            raise InputError(f"the data's {' '.join(words)} is not known: give --{'-'.join(words)}")
        return checked_point(self.definition, self.shape, self.parameters)

    def chunks(self, sites: int = SITES_AT_ONCE) -> Iterator[NDArray[Any]]:
        """Yield the samples as they are stored, about this many sites at a time."""
        step = max(1, sites // self.sites)
        for piece in self.pieces:
            for first in range(0, len(piece.positions), step):
                yield piece.read(slice(first, first + step))

    def configurations(self) -> Iterator[NDArray[Any]]:
        """Yield the samples as [sample, *shape], a few at a time, since they need not fit in memory."""
        for rows in self.chunks():
            yield unpack(rows, self.shape)

    def series(self) -> Series:
        """Return each sample's energy per site, its magnetisation and the model's extra observables."""
        model = self.model
        names = ("energy", "magnetization", *model.extra_observables)
        found = [piece.series() if piece.series else {} for piece in self.pieces]
        if not all(name in series for series in found for name in names):
            found = list(map(model.measure, self.configurations()))
        return {name: np.concatenate([series[name] for series in found]) for name in names}


def stored_series(ensemble: Ensemble, number: int, energy_name: str) -> Series:
    series = {name: ensemble.read(number, name) for name in ensemble.series_names(number)}
    return series | {"energy": series[energy_name]}


def block_of(ensemble: Ensemble, number: int, first: int) -> Block:
    """Return one point of an ensemble, whose rows are counted from `first`."""
    facts = ensemble.attributes[number]
    definition = stored_model(facts["model"])
    piece = Piece(
        positions=range(first, first + facts["samples"]),
        read=partial(ensemble.read, number, "configurations"),
        chains=facts["chains"],
        ours=True,
        series=partial(stored_series, ensemble, number, definition.energy_name),
        equilibrated=facts.get("equilibrated", True),
    )
    parameters = {name: facts[name] for name in definition.parameter_fields() if name in facts}
    return Block(definition, ensemble.shape(number), parameters, (piece,))


def blocks_of(points: list[tuple[Ensemble, int]]) -> list[Block]:
    """Return a block for each of these points, given as an ensemble and a number."""
    blocks, first = [], 0
    for ensemble, number in points:
        blocks.append(block_of(ensemble, number, first))
        first += blocks[-1].samples
    return blocks


def by_size(blocks: list[Block]) -> dict[int, list[Block]]:
    """Group blocks from the smallest size, each in the order of its parameters."""
    groups: dict[int, list[Block]] = {}
    for block in sorted(blocks, key=lambda block: (block.shape, *block.parameters.values())):
        groups.setdefault(block.size, []).append(block)
        if block.shape != groups[block.size][0].shape:
            shapes = f"{spelled(groups[block.size][0].shape)} and {spelled(block.shape)}"
            raise InputError(f"the data mix the lattices {shapes}, which tables could not tell apart")
    return groups
