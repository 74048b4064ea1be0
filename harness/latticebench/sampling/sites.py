"""What a site can hold, and the row in which a configuration of each kind is stored (docs/results.md)."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError
from latticebench.sampling import bits
from latticebench.sampling.lattice import Shape


@dataclass(frozen=True)
class Site:
    """What each site of a model holds. Continuous values are stored as float32."""

    component_count: ClassVar[int] = 1
    """How many numbers `components` makes of each value."""
    bounded: ClassVar[bool] = True
    """Whether the values lie in a finite range, so that nothing measured of them has a long tail."""

    @property
    def planes(self) -> int:
        """The bits that store one discrete value. It is 0 for continuous values."""
        return 0

    @property
    def discrete(self) -> bool:
        return self.planes > 0

    def row_bytes(self, sites: int) -> int:
        if self.discrete:
            return self.planes * bits.packed_size(sites)
        return 4 * sites

    def allows(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.isfinite(values)

    def components(self, values: NDArray[Any]) -> NDArray[Any]:
        """Turn continuous values[sample, ...] into numbers that can be added and averaged."""
        return values


@dataclass(frozen=True)
class Reals(Site):
    bounded = False

    def __str__(self) -> str:
        return "finite real numbers"


@dataclass(frozen=True)
class Angles(Site):
    component_count = 2

    def __str__(self) -> str:
        return "angles in radians"

    def components(self, values: NDArray[Any]) -> NDArray[Any]:
        """Turn angles[sample, ...] into unit vectors, [sample, (cos, sin), ...]."""
        return np.stack([np.cos(values), np.sin(values)], axis=1)


@dataclass(frozen=True)
class Spins(Site):
    """Two or three of the integers -1, 0 and +1."""

    values: tuple[int, ...] = (-1, 1)

    def __post_init__(self) -> None:
        if self.values not in [(-1, 1), (0, 1), (-1, 0), (-1, 0, 1)]:
            raise InputError(f"spins are two or three of (-1, 0, 1), in that order, and not {self.values}")

    def __str__(self) -> str:
        *others, last = (f"{value:+d}" if value else "0" for value in self.values)
        return f"{', '.join(others)} and {last}"

    @property
    def planes(self) -> int:
        return 2 if 0 in self.values else 1

    def allows(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.logical_or.reduce([values == value for value in self.values])

    def pack(self, spins: NDArray[Any]) -> NDArray[np.uint8]:
        """Store spins[..., site] as the bits of s > 0 and then, if a spin can be 0, those of s >= 0."""
        return np.concatenate([np.packbits(spins > -plane, axis=-1) for plane in range(self.planes)], axis=-1)


def unpack(rows: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """Turn stored rows into configurations[..., *shape]. The rows' type and length say what they hold."""
    if rows.dtype == np.uint8:
        sites = math.prod(shape)
        planes = np.split(rows, rows.shape[-1] // bits.packed_size(sites), axis=-1)
        signs = [bits.unpack_rows(plane, sites) for plane in planes]
        rows = signs[0] if len(signs) == 1 else (signs[0] + signs[1]) >> 1
    return rows.reshape(*rows.shape[:-1], *shape)
