"""From a user's array to stored rows, by what the model's sites hold (docs/data.md)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.data.lattices import arrange, side_of
from latticebench.errors import InputError
from latticebench.sampling import bits
from latticebench.sampling.lattice import Shape
from latticebench.sampling.model import LatticeModel
from latticebench.sampling.sites import Angles, Spins

VALUES_AT_ONCE = 2**19
WIDEST_ANGLE = 4 * math.pi
ROUNDING = 0.02  # In the length of a unit vector that was saved as text.


class Lattices(NamedTuple):
    """The samples of one file or array."""

    definition: type[LatticeModel] | None
    """The model's class, or None for real values that belong to no model."""
    shape: Shape
    rows: NDArray[Any]


def in_steps(rows: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield some rows at a time, with the number of the first, since a large file may not fit in memory."""
    step = 1 + VALUES_AT_ONCE // rows.shape[1]
    for first in range(0, len(rows), step):
        yield first, np.asarray(rows[first : first + step])


def pack_if_two_states(rows: NDArray[Any]) -> NDArray[np.uint8] | None:
    """Pack rows whose values are all +1 or -1, or all 1 or 0. Refuse NaN and infinity in any rows."""
    packed = np.empty((len(rows), bits.packed_size(rows.shape[1])), np.uint8)
    two_states, lows = True, set()
    for first, some in in_steps(rows):
        low = some.min()
        if not np.isfinite([low, some.max()]).all():
            raise InputError(
                f"sample {first + np.isfinite(some).all(axis=1).argmin() + 1} holds NaN or infinity"
            )
        if two_states:
            up = some == 1
            lows |= {float(low)} - {1}
            two_states = lows in (set(), {0}, {-1}) and bool((up | (some == low)).all())
            packed[first : first + len(some)] = np.packbits(up, axis=1)
    return packed if two_states else None


def pack_exactly(name: str, site: Spins, rows: NDArray[Any]) -> NDArray[np.uint8]:
    """Pack spins that can be 0, whose values must therefore be the model's own."""
    packed = []
    for first, some in in_steps(rows):
        wrong = ~site.allows(some)
        if wrong.any():
            number = first + wrong.any(axis=1).argmax() + 1
            raise InputError(f"{name} spins are {site}, and sample {number} has {some[wrong][0]:g}")
        packed.append(site.pack(some))
    return np.concatenate(packed)


def from_bytes(array: NDArray[Any], size: int) -> NDArray[np.uint8]:
    """Read bits that were packed by sample, by row of the lattice, or as one unbroken run."""
    if array.min() < 0 or array.max() > 255 or (array.dtype.kind == "f" and (array % 1 != 0).any()):
        raise InputError("--packed needs bytes, and it has values other than 0 to 255")
    array, sites = np.asarray(array, np.uint8), size**2
    width = bits.packed_size(sites)
    spare_bits = 2 ** (-sites % 8) - 1
    if array.ndim == 3 and array.shape[1:] == (size, bits.packed_size(size)):
        return bits.pack(np.unpackbits(array, axis=2, count=size).view(np.int8))
    flat = array.size == max(array.shape)
    by_sample = (flat or array.shape[1:] == (width,)) and array.size % width == 0
    if by_sample and not (array.reshape(-1, width)[:, -1] & spare_bits).any():
        return array.reshape(-1, width)
    if flat and 8 * array.size % sites < 8:
        count = 8 * array.size // sites
        return bits.pack(np.unpackbits(array, count=count * sites).view(np.int8).reshape(count, size, size))
    raise InputError(f"its {array.shape} bytes are not whole {size} x {size} lattices: is it cut short?")


def as_vectors(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield each way to read an array as [(cos, sin), ...]."""
    for axis in range(array.ndim):
        if array.shape[axis] == 2:
            yield np.moveaxis(array, axis, 0)
    if array.ndim == 2 and array.shape[1] % 2 == 0 and side_of(array.shape[1] // 2):
        yield array.reshape(len(array), 2, -1).swapaxes(0, 1)
        yield np.moveaxis(array.reshape(len(array), -1, 2), 2, 0)


def as_angles(array: NDArray[Any], sizes: Sequence[int]) -> NDArray[np.float32]:
    for cos, sin in as_vectors(array):
        if (np.abs(np.hypot(cos, sin) - 1) < ROUNDING).all():
            return arrange(np.arctan2(sin, cos, dtype=np.float32), sizes)
    rows = arrange(array, sizes)
    widest = max(-float(rows.min()), float(rows.max()))
    if not widest <= WIDEST_ANGLE:
        raise InputError(
            f"it should hold unit vectors, or angles in radians within two turns of 0, and has {widest:g}"
        )
    return np.asarray(rows, np.float32)


def interpret(
    array: NDArray[Any], definition: type[LatticeModel], stated: bool, sizes: Sequence[int], packed: bool
) -> Lattices:
    """Read an array as samples of a model. If that was not `stated`, real values belong to no model."""
    site, name = definition.site, definition.name
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"it should hold real numbers, and holds {array.size} of type {array.dtype}")
    if packed:
        if site.planes != 1:
            raise InputError(f"--packed is for spins of two states, and not for --model {name}")
        return Lattices(definition, (sizes[0], sizes[0]), from_bytes(array, sizes[0]))
    rows = as_angles(array, sizes) if isinstance(site, Angles) else arrange(array, sizes)
    side = math.isqrt(rows.shape[1])
    shape = side, side
    if isinstance(site, Angles):
        return Lattices(definition, shape, rows)
    if isinstance(site, Spins) and site.planes > 1:
        return Lattices(definition, shape, pack_exactly(name, site, rows))
    spins = pack_if_two_states(rows)
    if spins is not None and site.discrete:
        return Lattices(definition, shape, spins)
    if spins is not None:
        raise InputError(f"--model {name} takes real fields, and these are spins")
    if site.discrete and stated:
        raise InputError(f"{name} spins are +1 and -1, 1 and 0, or booleans, and it has other values")
    # Stored rows of bytes would be taken for packed spins.
    return Lattices(
        definition if stated else None, shape, rows.astype(np.int16) if rows.dtype == np.uint8 else rows
    )
