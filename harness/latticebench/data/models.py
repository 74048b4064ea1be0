"""From a user's array to the rows of a model other than square-lattice Ising."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.data.lattices import VALUES_AT_ONCE, Lattices, arrange, interpret, side_of
from latticebench.errors import InputError
from latticebench.spins import storage

WIDEST_ANGLE = 4 * math.pi
ROUNDING = 0.02  # In the length of a unit vector that was saved as text.


def components(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Each way to read an array as [(cos, sin), ...]."""
    for axis in range(array.ndim):
        if array.shape[axis] == 2:
            yield np.moveaxis(array, axis, 0)
    if array.ndim == 2 and array.shape[1] % 2 == 0 and side_of(array.shape[1] // 2):
        yield array.reshape(len(array), 2, -1).swapaxes(0, 1)
        yield np.moveaxis(array.reshape(len(array), -1, 2), 2, 0)


def angles(array: NDArray[Any], sizes: Sequence[int]) -> NDArray[np.float32]:
    for cos, sin in components(array):
        if (np.abs(np.hypot(cos, sin) - 1) < ROUNDING).all():
            return arrange(np.arctan2(sin, cos, dtype=np.float32), sizes)
    rows = arrange(array, sizes)
    if not (widest := max(-float(rows.min()), float(rows.max()))) <= WIDEST_ANGLE:
        raise InputError(
            f"it should hold unit vectors, or angles in radians within two turns of 0, and has {widest:g}"
        )
    return np.asarray(rows, np.float32)


def three_states(model: str, array: NDArray[Any], sizes: Sequence[int]) -> Lattices:
    rows, packed = arrange(array, sizes), []
    for first in range(0, len(rows), step := 1 + VALUES_AT_ONCE // rows.shape[1]):
        block = np.asarray(rows[first : first + step])
        for row, site in np.argwhere((block != 0) & (np.abs(block) != 1))[:1]:
            raise InputError(
                f"{model} spins are -1, 0 and +1, and sample {first + row + 1} has {block[row, site]:g}"
            )
        packed.append(storage.pack(model, block))
    return Lattices(math.isqrt(rows.shape[1]), np.concatenate(packed), False)


def interpret_as(model: str, array: NDArray[Any], sizes: Sequence[int], packed: bool) -> Lattices:
    if storage.planes(model) == 1 or array.dtype.kind not in "biuf" or not array.size:
        if not (found := interpret(array, sizes, packed)).spins:
            raise InputError(f"{model} spins are +1 and -1, 1 and 0, or booleans, and it has other values")
        return found
    if packed:
        raise InputError(f"--packed is for spins of two states, and not for --model {model}")
    if storage.planes(model):
        return three_states(model, array, sizes)
    rows = angles(array, sizes)
    return Lattices(math.isqrt(rows.shape[1]), rows, False)
