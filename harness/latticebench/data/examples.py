"""Examples to learn from: images, arrays or ensembles, as real fields on one rectangular lattice."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.data.files import ArrayFile, read_array, reading
from latticebench.data.images import image_files, read_image
from latticebench.data.lattices import arrange, looks_like_lattices, side_of
from latticebench.errors import InputError
from latticebench.results.ensemble import Ensemble
from latticebench.sampling.lattice import SHORTEST_SIDE

LONGEST_SIDE = 64
MOST_VALUES = 2**29
LARGEST = 1e30


@dataclass(frozen=True)
class Examples:
    """Real fields of one shape, and what is needed to show them as they were given."""

    fields: NDArray[np.float32]
    """[example, rows, columns]. The channels of a colour image lie side by side."""
    channels: int = 1
    images: bool = False
    """Whether the values are pixels, from -1 to +1."""
    shrunk: bool = False

    @classmethod
    def of(cls, pixels: NDArray[Any], images: bool = False, shrunk: bool = False) -> "Examples":
        """Make examples from pixels[example, rows, columns, channel]."""
        count, rows, columns, channels = pixels.shape
        if min(rows, columns) < SHORTEST_SIDE:
            raise InputError(
                f"an example is {rows} x {columns}, and each side should be {SHORTEST_SIDE} or more"
            )
        fields = np.ascontiguousarray(pixels.swapaxes(2, 3), np.float32).reshape(count, rows, -1)
        return cls(fields, channels, images, shrunk)

    def unfold(self, fields: NDArray[Any]) -> NDArray[Any]:
        """Turn fields[..., rows, columns] of this lattice into pictures[..., rows, columns, channel]."""
        return fields.reshape(*fields.shape[:-1], self.channels, -1).swapaxes(-1, -2)

    def __str__(self) -> str:
        count, rows, columns = self.fields.shape
        kind = "image" if self.images else "field"
        if self.channels > 1:
            kind = f"colour {kind}"
        if count > 1:
            kind += "s"
        size = f"{rows} x {columns // self.channels}"
        if self.shrunk:
            return f"{count:,} {kind}, shrunk to {size} (see --size)"
        return f"{count:,} {kind} of {size}"


def expand(data: Sequence[Any]) -> list[Any]:
    """Replace each folder of images among the data by its files."""
    return [one for item in data for one in image_files(item) or [item]]


def looks_like_one_picture(table: NDArray[Any]) -> bool:
    """Say whether neighbours, across and down, are much more alike than values a lattice row apart."""
    some = table[:256, :4096].astype(np.float64)
    side = math.isqrt(table.shape[1])
    if len(some) < SHORTEST_SIDE or not SHORTEST_SIDE <= side < some.shape[1]:
        return False
    near = max(np.mean(np.diff(some, axis=axis) ** 2) for axis in (0, 1))
    return bool(near < 0.5 * np.mean((some[:, side:] - some[:, :-side]) ** 2))


def from_array(array: NDArray[Any], size: int | None, matlab: bool) -> NDArray[Any]:
    """Work out what an array's axes mean, and return it as [example, rows, columns, channel].

    Square lattices are found as they are for every other task.
    """
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"it should hold real numbers, and holds {array.size} of type {array.dtype}")
    if array.ndim == 4 and array.shape[-1] == 1:  # One channel, last.
        return array
    if array.ndim in (3, 4) and array.shape[-1] == 3 != array.shape[-2]:  # Colour, last.
        return array.reshape(-1, *array.shape[-3:])
    if array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[2] > 3 and not size:  # Channels first.
        return np.moveaxis(array, 1, 3)
    # A stack of rectangles, unless its last axis holds flattened square lattices.
    if array.ndim == 3 and not size and array.shape[0] != array.shape[1] != array.shape[2]:
        table = array.reshape(-1, array.shape[2])
        if min(array.shape[1:]) > 1 and not (side_of(array.shape[2]) and looks_like_lattices(table)):
            return (np.moveaxis(array, 2, 0) if matlab else array)[..., None]
    side = side_of(len(array)) if matlab and array.ndim == 2 else None
    if side and (side == size or (not size and looks_like_lattices(array.T))):
        # MATLAB unrolls a lattice column by column.
        return array.T.reshape(-1, side, side, 1).swapaxes(1, 2)
    flat = array.ndim > 1 and array.shape[2:] in ((), (1,))
    if flat and not size and looks_like_one_picture(array.reshape(array.shape[:2])):
        raise InputError(
            f"it looks like one picture: give it the shape {(1, *array.shape[:2])}. "
            "If each row is a lattice, give --size"
        )
    rows = arrange(array, [size] if size else [])
    return rows.reshape(len(rows), side_of(rows.shape[1]) or 1, -1, 1)


def from_ensemble(ensemble: Ensemble, size: int | None) -> NDArray[Any]:
    """Join the configurations of all an ensemble's points of one size."""
    points = [facts for facts in ensemble.attributes if size in (None, facts["size"])]
    if len({facts["size"] for facts in points}) != 1:
        sizes = sorted({facts["size"] for facts in ensemble.attributes})
        raise InputError(f"choose one of the ensemble's sizes, {sizes}, with --size")
    require_room(sum(facts["samples"] * facts["size"] ** 2 for facts in points))
    return np.concatenate([ensemble.configurations(**facts) for facts in points])[..., None]


def require_room(values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(f"the data have over {MOST_VALUES:,} values, which is the limit: give fewer")


def require_finite(examples: NDArray[Any]) -> None:
    if examples.dtype.kind != "f":
        return
    fine = (np.abs(examples) <= np.float64(LARGEST)).all(axis=(1, 2, 3))
    if not fine.all():
        raise InputError(f"example {fine.argmin() + 1} holds NaN, infinity or a value past {LARGEST:g}")


def read_numbers(item: Any, size: int | None) -> NDArray[Any]:
    """Read an ensemble, an array or a file of either, as [example, rows, columns, channel]."""
    if isinstance(item, Ensemble):
        return from_ensemble(item, size)
    file = ArrayFile.of(item) if isinstance(item, str | os.PathLike) else None
    if file and file.is_ensemble():
        return from_ensemble(Ensemble.open(file.path), size)
    array = read_array(file) if file else item
    matlab = file is not None and file.path.suffix.lower() == ".mat"
    with reading(file.path if file else "the array"):
        examples = from_array(np.asarray(array), size, matlab)
        require_room(examples.size)
        require_finite(examples)
    return examples


def read_examples(data: Sequence[Any], size: int | None = None) -> Examples:
    """Read images, or else arrays and ensembles, into one set of examples.

    `size` is the longest side to which images are shrunk, or the side of lattices that are in doubt.
    """
    items = expand(data)
    images = [bool(image_files(item)) for item in items]
    if any(images) and not all(images):
        raise InputError("images and other data cannot be given together")
    parts: list[NDArray[Any]] = []
    values = 0
    shrunk = False
    for item in items:
        if images[0]:
            pixels, smaller = read_image(item, size or LONGEST_SIDE)
            part = pixels[None]
            shrunk = shrunk or smaller
        else:
            part = read_numbers(item, size)
        parts.append(part)
        values += part.size
        require_room(values)
        if part.shape[1:3] != parts[0].shape[1:3]:
            one, other = (x if isinstance(x, str | Path) else "an array" for x in (items[0], item))
            shapes = [" x ".join(map(str, x.shape[1:3])) for x in (parts[0], part)]
            raise InputError(
                f"the examples should have one shape: {one} gives {shapes[0]}, and {other} {shapes[1]}"
            )
    channels = max(part.shape[3] for part in parts)
    joined = np.concatenate([np.broadcast_to(part, (*part.shape[:3], channels)) for part in parts])
    return Examples.of(joined, images[0], shrunk)
