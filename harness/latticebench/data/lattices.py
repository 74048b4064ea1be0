"""Finding the square lattices in an array of any usual shape (docs/data.md)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError
from latticebench.sampling.lattice import SHORTEST_SIDE

VALUES_INSPECTED = 2**18


def side_of(sites: int) -> int | None:
    """Return the side of the square lattice with this many sites, if there is one."""
    side = math.isqrt(sites)
    return side if side**2 == sites and side >= SHORTEST_SIDE else None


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
    """Say what a table seems to hold, if that is not one lattice in each row."""
    rows, columns = table.shape
    if side_of(rows) and looks_like_lattices(table.T):
        return f"one {side_of(rows)} x {side_of(rows)} lattice in each column"
    if rows % columns == 0:
        stacked = table[: columns * (1 + VALUES_INSPECTED // columns**2)]
        if looks_like_lattices(stacked.reshape(-1, columns**2)):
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
    other = other_reading(table)
    if other and not looks_like_lattices(table):
        raise InputError(f"it may hold a lattice in each row, but looks like {other}: give --size")
    return table


def arrange(array: NDArray[Any], sizes: Sequence[int]) -> NDArray[Any]:
    """Return an array as [sample, site]. Any `sizes` that were given settle what its shape leaves open."""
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
    if side != array.shape[-2] or side < SHORTEST_SIDE or (sizes and side not in sizes):
        wanted = " of the size given" if sizes else ", with a side from 3: give --size"
        raise InputError(f"its shape {shape} is not that of square lattices{wanted}")
    if in_rows and not looks_like_lattices(array.reshape(-1, side**2)):
        raise InputError(
            f"its shape {shape} is in doubt, as its last axis looks like whole lattices: give --size"
        )
    return array.reshape(-1, side**2)
