"""Periodic lattices: their neighbours, their colours and their translations."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Offset = tuple[int, ...]
"""A link's step along each axis, such as (rows down, columns right). Each is -1, 0 or 1."""

SHORTEST_SIDE = 3
NEAREST = ((0, 1), (1, 0))
DIAGONAL = ((1, 1), (1, -1))


def neighbour(values: NDArray[Any], offset: Offset) -> NDArray[Any]:
    """Give each site the value of the site at this offset. The lattice is in the last axes."""
    return np.roll(values, [-step for step in offset], range(-len(offset), 0))


def opposite(offset: Offset) -> Offset:
    return tuple(-step for step in offset)


def spelled(shape: Shape) -> str:
    """Write a shape as in 8x32."""
    return "x".join(map(str, shape))


class Tables(NamedTuple):
    """A lattice as the compiled kernels read it. Sites are numbered row by row."""

    neighbours: NDArray[np.int32]
    """[site, 2 links]: along each of the site's own links, and then back along each."""
    order: NDArray[np.int32]
    """The sites, colour by colour."""
    colours: NDArray[np.int32]
    """Where each colour starts in `order`, and where the last ends."""


@dataclass(frozen=True)
class Lattice:
    """A periodic lattice, with a link from every site along each offset."""

    shape: Shape
    offsets: tuple[Offset, ...] = NEAREST

    @property
    def sites(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes that the lattice takes in an array of configurations, which are the last."""
        return tuple(range(-len(self.shape), 0))

    @property
    def has_even_sides(self) -> bool:
        """Whether a checkerboard closes round every axis."""
        return not any(side % 2 for side in self.shape)

    @property
    def checkerboard(self) -> NDArray[np.int32]:
        """The signs +1 and -1, alternating along every axis."""
        return (1 - 2 * (np.indices(self.shape).sum(axis=0) % 2)).astype(np.int32)

    def neighbours(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Return the value of each site's neighbour along every link, and then back along every link."""
        return [neighbour(values, offset) for offset in (*self.offsets, *map(opposite, self.offsets))]

    @property
    def colours(self) -> tuple[NDArray[np.bool_], ...]:
        """Masks that cover the lattice. No two sites of one mask touch, so they can be updated together."""
        return colour_masks(self.shape)

    @property
    def tables(self) -> Tables:
        return tables_of(self)


def colour_numbers(shape: Shape) -> NDArray[np.int64]:
    """Two colours alternate along each axis, and the last site of an odd side has a third."""
    numbers = np.zeros((), np.int64)
    for side in shape:
        along_axis = np.append(np.arange(side - 1) % 2, 1 + side % 2)
        numbers = np.add.outer(3 * numbers, along_axis)
    return numbers


@lru_cache(maxsize=1)
def colour_masks(shape: Shape) -> tuple[NDArray[np.bool_], ...]:
    numbers = colour_numbers(shape)
    masks = np.equal.outer(np.unique(numbers), numbers)
    masks.flags.writeable = False
    return tuple(masks)


@lru_cache(maxsize=1)
def tables_of(lattice: Lattice) -> Tables:
    """The points of a scan share a lattice in turn, and a large lattice has large tables, so one is kept."""
    sites = np.arange(lattice.sites, dtype=np.int32).reshape(lattice.shape)
    colours = colour_numbers(lattice.shape).ravel()
    return Tables(
        neighbours=np.stack([numbers.ravel() for numbers in lattice.neighbours(sites)], axis=1),
        order=np.argsort(colours, kind="stable").astype(np.int32),
        colours=np.unique(np.append(0, np.cumsum(np.bincount(colours)))).astype(np.int32),
    )
