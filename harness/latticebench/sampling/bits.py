"""Spin configurations at one bit a spin: row by row, first spin in the top bit, 1 for +1."""

import numpy as np
from numpy.typing import NDArray


def packed_size(sites: int) -> int:
    return (sites + 7) // 8


def pack(spins: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Pack spins[..., rows, columns] into [..., bytes]. The spare bits of the last byte are 0."""
    *leading, rows, columns = spins.shape
    return np.packbits((spins > 0).reshape(*leading, rows * columns), axis=-1)


def unpack(packed: NDArray[np.uint8], rows: int, columns: int) -> NDArray[np.int8]:
    """Unpack [..., bytes] into spins[..., rows, columns] of -1 and +1."""
    spins = np.unpackbits(packed, axis=-1, count=rows * columns).view(np.int8)
    spins *= 2
    spins -= 1
    return spins.reshape(*packed.shape[:-1], rows, columns)


def pack_rows(spins: NDArray[np.int8]) -> NDArray[np.uint8]:
    return pack(spins[..., None, :])


def unpack_rows(packed: NDArray[np.uint8], sites: int) -> NDArray[np.int8]:
    return unpack(packed, 1, sites)[..., 0, :]


def count(marks: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the true values of each lattice in the last two axes. Packing them first makes that quicker."""
    *leading, rows, columns = marks.shape
    packed = np.packbits(marks.reshape(*leading, rows * columns), axis=-1)
    return np.bitwise_count(packed).sum(axis=-1, dtype=np.int64)


def negate(packed: NDArray[np.uint8], sites: int, where: NDArray[np.bool_]) -> None:
    """Reverse, in place, every spin of the configurations that `where` marks."""
    packed ^= (where * np.uint8(255))[..., None]
    packed[..., -1] &= 255 << (-sites % 8) & 255
