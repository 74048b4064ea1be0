"""Making one ensemble.h5 of several, in no more disk space than they take, and safely at every moment.

First the whole file is laid out, with holes where the arrays go. Then each source is poured in from its
end, and cut shorter after each piece. So a source's length always tells what is left to do.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py

from latticebench.errors import InputError

PIECE = 2**26

Move = tuple[int, int, int]
"""The offset in the source, the offset in the whole, and the number of bytes."""


def mirror(source: Any, target: Any) -> list[Move]:
    """Give the group `target` the attributes and members of `source`, but for the bytes of plain arrays."""
    moves: list[Move] = []
    target.attrs.update(source.attrs)
    for name, member in source.items():
        if isinstance(member, h5py.Group):
            moves += mirror(member, target.create_group(name))
        elif member.id.get_offset() is None or member.dtype.hasobject:
            source.copy(member, target)
        else:
            settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            kind, shape = member.id.get_type(), member.id.get_space()
            hole = h5py.h5d.create(target.id, name.encode(), kind, shape, dcpl=settings)
            h5py.Dataset(hole).attrs.update(member.attrs)
            moves.append((member.id.get_offset(), hole.get_offset(), member.id.get_storage_size()))
    return moves


def lay_out(sources: Sequence[Path], whole: Path) -> list[list[Move]]:
    """Write the structure, with the sources' points in order. Returns what to pour from each."""
    moves: list[list[Move]] = []
    try:
        with h5py.File(whole, "w") as file:
            points = file.create_group("points")
            for path in sources:
                with h5py.File(path) as source:
                    file.attrs.update(source.attrs)
                    own = (source["points"][str(n)] for n in range(len(source["points"])))
                    moves.append([m for p in own for m in mirror(p, points.create_group(str(len(points))))])
    except RuntimeError as error:  # HDF5's way to say that its last write failed.
        raise InputError(f"cannot finish writing {whole.name}: is the disk full?") from error
    return moves


def pour(path: Path, whole: Path, moves: Sequence[Move]) -> None:
    with path.open("r+b") as source, whole.open("r+b") as target:
        while end := source.seek(0, os.SEEK_END):
            begin = max(0, end - PIECE)
            for origin, destination, length in moves:
                if (first := max(origin, begin)) < (stop := min(origin + length, end)):
                    source.seek(first)
                    target.seek(destination + first - origin)
                    target.write(source.read(stop - first))
            target.flush()
            os.fsync(target.fileno())
            source.truncate(begin)
