"""From an array of any usual shape and spelling to rows of packed spins, or of real values."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError
from latticebench.ising.layout import MIN_SIDE
from latticebench.sampling import bits

VALUES_AT_ONCE = 2**19
VALUES_INSPECTED = 2**18


class Lattices(NamedTuple):
    size: int
    rows: NDArray[Any]
    """uint8[samples, bytes] of packed spins, or else [samples, sites] of real values."""
    spins: bool


def side_of(sites: int) -> int | None:
    return side if (side := math.isqrt(sites)) ** 2 == sites and side >= MIN_SIDE else None


def looks_like_lattices(rows: NDArray[Any]) -> bool:
    """Whether values one lattice row apart are clearly more related than those just beside them."""
    side = math.isqrt(rows.shape[1])
    some = rows[:: 1 + rows.size // VALUES_INSPECTED].astype(np.float64)
    some -= some.mean()
    before, at, after = (
        np.abs((some[:, : -side - 1] * some[:, offset:][:, : side * side - side - 1]).mean())
        for offset in (side - 1, side, side + 1)
    )
    return bool(at - max(before, after) > max(0.01, 5 / math.sqrt(some.size)) * some.var())


def other_reading(table: NDArray[Any]) -> str | None:
    """What a table seems to hold, if that is not one lattice in each row."""
    rows, columns = table.shape
    stacked = table[: columns * (1 + VALUES_INSPECTED // columns**2)] if rows % columns == 0 else None
    if side_of(rows) and looks_like_lattices(table.T):
        return f"one {side_of(rows)} x {side_of(rows)} lattice in each column"
    if stacked is not None and rows >= columns and looks_like_lattices(stacked.reshape(-1, columns**2)):
        return f"{columns} x {columns} lattices one below another"
    return None


def arrange_table(table: NDArray[Any], sizes: Sequence[int]) -> NDArray[Any]:
    rows, columns = table.shape
    for size in sizes:
        if columns == size**2:
            return table
    for size in sizes:
        if columns == size and rows % size == 0:
            return table.reshape(-1, size**2)
        if rows == size**2:
            return table.T
    if sizes:
        raise InputError(f"its shape {table.shape} does not fit --size {','.join(map(str, sizes))}")
    if not side_of(columns):
        extra = (
            " Is one column a label?"
            if side_of(columns - 1)
            else " Give --size, and --packed for packed bits."
        )
        raise InputError(f"its rows have {columns} values, which is not the square of a side from 3.{extra}")
    if (other := other_reading(table)) and not looks_like_lattices(table):
        raise InputError(f"it may hold a lattice in each row, but looks like {other}: give --size")
    return table


def arrange(array: NDArray[Any], sizes: Sequence[int]) -> NDArray[Any]:
    """[samples, sites]."""
    shape = array.shape
    array = array.squeeze()
    if array.ndim <= 1:
        if array.dtype == np.uint8 and array.max() > 1:
            raise InputError("it is a flat run of bytes: if they are packed bits, give --packed and --size")
        if not sizes and shape[:1] == (1,) and side_of(array.size):
            return array.reshape(1, -1)
        if len(sizes) != 1 or array.size % sizes[0] ** 2:
            raise InputError(
                f"it is a flat run of {array.size} values: give one --size whose square divides that"
            )
        return array.reshape(-1, sizes[0] ** 2)
    if array.ndim == 2 and not (len(shape) > 2 and array.shape[0] == array.shape[1] and shape[0] == 1):
        return arrange_table(array, sizes)
    table = array.reshape(-1, array.shape[-1])
    if any(table.shape[1] == size**2 for size in sizes):
        return table
    in_rows = not sizes and side_of(table.shape[1]) and looks_like_lattices(table)
    if array.ndim == 3 and array.shape[0] == array.shape[1] != array.shape[2]:  # As MATLAB stacks them.
        array = np.moveaxis(array, 2, 0)
    side = array.shape[-1]
    if side != array.shape[-2] or side < MIN_SIDE or (sizes and side not in sizes):
        wanted = " of the size given" if sizes else ", with a side from 3: give --size"
        raise InputError(f"its shape {shape} is not that of square lattices{wanted}")
    if in_rows and not looks_like_lattices(array.reshape(-1, side**2)):
        raise InputError(
            f"its shape {shape} is in doubt, as its last axis looks like whole lattices: give --size"
        )
    return array.reshape(-1, side**2)


def pack_if_spins(rows: NDArray[Any]) -> NDArray[np.uint8] | None:
    """None unless every value is +1 or -1, or every value is 1 or 0."""
    packed = np.empty((len(rows), bits.packed_size(rows.shape[1])), np.uint8)
    step, spins, downs = 1 + VALUES_AT_ONCE // rows.shape[1], True, set()
    for first in range(0, len(rows), step):
        block = np.asarray(rows[first : first + step])
        if not np.isfinite([low := block.min(), block.max()]).all():
            row = first + np.isfinite(block).all(axis=1).argmin()
            raise InputError(f"sample {row + 1} holds NaN or infinity")
        if spins:
            up = block == 1
            downs |= {float(low)} - {1}
            spins = downs in (set(), {0}, {-1}) and bool((up | (block == low)).all())
            packed[first : first + step] = np.packbits(up, axis=1)
    return packed if spins else None


def from_bytes(array: NDArray[Any], size: int) -> NDArray[np.uint8]:
    """Bits packed by sample, by row of the lattice, or as one unbroken run."""
    if array.min() < 0 or array.max() > 255 or (array.dtype.kind == "f" and (array % 1 != 0).any()):
        raise InputError("--packed needs bytes, and it has values other than 0 to 255")
    array, sites = np.asarray(array, np.uint8), size**2
    width, spare = bits.packed_size(sites), 2 ** (-sites % 8) - 1
    if array.ndim == 3 and array.shape[1:] == (size, bits.packed_size(size)):
        return bits.pack(np.unpackbits(array, axis=2, count=size).view(np.int8))
    flat = array.size == max(array.shape)
    by_sample = (flat or array.shape[1:] == (width,)) and array.size % width == 0
    if by_sample and not (array.reshape(-1, width)[:, -1] & spare).any():
        return array.reshape(-1, width)
    if flat and 8 * array.size % sites < 8:
        count = 8 * array.size // sites
        return bits.pack(np.unpackbits(array, count=count * sites).view(np.int8).reshape(count, size, size))
    raise InputError(f"its {array.shape} bytes are not whole {size} x {size} lattices: is it cut short?")


def interpret(array: NDArray[Any], sizes: Sequence[int], packed: bool) -> Lattices:
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"it should hold real numbers, and holds {array.size} of type {array.dtype}")
    if packed:
        return Lattices(sizes[0], from_bytes(array, sizes[0]), True)
    rows = arrange(array, sizes)
    spins = pack_if_spins(rows)
    return Lattices(math.isqrt(rows.shape[1]), rows if spins is None else spins, spins is not None)
