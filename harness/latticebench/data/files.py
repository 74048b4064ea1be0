"""Reading one array of numbers from a file of any supported format."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from latticebench.data.pickles import read_pickle
from latticebench.data.text import read_text
from latticebench.errors import InputError, describe, unknown
from latticebench.results.ensemble import Ensemble


class ArrayFile(NamedTuple):
    """A file, and the name of an array in it if the user wrote FILE:NAME."""

    path: Path
    member: str | None

    @classmethod
    def of(cls, given: str | os.PathLike[str]) -> "ArrayFile":
        """Find the file that a user named. A result, or its folder, stands for its ensemble."""
        path = Path(given).expanduser()
        member = None
        front, colon, back = str(path).rpartition(":")
        # os.path answers False for a name that is too long, where pathlib may raise.
        if colon and not os.path.exists(path) and os.path.isfile(front):  # noqa: PTH110, PTH113
            path, member = Path(front), back
        if path.name == "result.json":
            path = path.parent
        if os.path.isdir(path):  # noqa: PTH112
            path /= Ensemble.FILE
        if not os.path.isfile(path):  # noqa: PTH113
            raise InputError(f"there is no file {path}")
        return cls(path, member)

    def is_ensemble(self) -> bool:
        """Say whether this is a whole ensemble that latticebench wrote."""
        if self.member is not None or not h5py.is_hdf5(self.path):
            return False
        with reading(self.path), h5py.File(self.path) as file:
            return "format" in file.attrs and "points" in file


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a message that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from error
    except Exception as error:
        raise InputError(
            f"cannot read {name}, which may be cut short or damaged: {describe(error)}"
        ) from error


def choose(arrays: Mapping[str, Any], member: str | None) -> Any:
    """Choose the named array, or the only one, or the only one that is more than a list of numbers."""
    if member is not None:
        if member.lstrip("/") not in arrays:
            raise InputError(unknown("array", member, arrays))
        return arrays[member.lstrip("/")]
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
    tables = {name: array for name, array in numeric.items() if sum(side > 1 for side in array.shape) > 1}
    candidates = tables or numeric
    if len(candidates) == 1:
        return next(iter(candidates.values()))
    if not candidates:
        raise InputError("it holds no array of real numbers")
    raise InputError(f"it holds several arrays ({', '.join(list(candidates)[:8])}): name one as FILE:NAME")


def read_hdf5(source: ArrayFile) -> NDArray[Any]:
    """Read one dataset, from any group. MATLAB stores its arrays transposed."""
    with h5py.File(source.path) as file:
        names: list[str] = []
        file.visit(names.append)
        datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        array = choose(datasets, source.member)
        return np.asarray(array).T if "MATLAB_class" in array.attrs else np.asarray(array)


def read_npy(path: Path) -> NDArray[Any]:
    array = np.lib.format.open_memmap(path, "r")
    if array.offset + array.nbytes < path.stat().st_size:
        raise InputError("it holds more than one array, as when np.save is called on it repeatedly")
    return array


def read_npz(source: ArrayFile) -> dict[str, NDArray[Any]]:
    """Read only the named array if it is there, and otherwise all of them."""
    with source.path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if source.member is not None and source.member in archive.files:
            return {source.member: archive[source.member]}
        return dict(archive)


def read_matlab(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat

    return {name: array for name, array in loadmat(path).items() if isinstance(array, np.ndarray)}


def read_array(source: ArrayFile) -> NDArray[Any]:
    """Read one array, in the format that the file's suffix names. Any other suffix means text."""
    path = source.path
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in (".h5", ".hdf5", ".hdf") or h5py.is_hdf5(path):  # MATLAB 7.3 files are HDF5 too.
            return read_hdf5(source)
        if suffix == ".npy":
            arrays = {"": read_npy(path)}
        elif suffix == ".npz":
            arrays = read_npz(source)
        elif suffix == ".mat":
            arrays = read_matlab(path)
        elif suffix in (".pkl", ".pickle", ".p"):
            arrays = read_pickle(path)
        else:
            arrays = {"": read_text(path)}
        return choose(arrays, source.member)


def read_column(given: Any, what: str) -> NDArray[np.float64]:
    """Read one finite number for each row of the data, from a file or an array."""
    named = isinstance(given, str | os.PathLike)
    array = read_array(ArrayFile.of(given)) if named else given
    with reading(f"the {what} in {given}" if named else f"the {what}"):
        values = np.atleast_1d(np.squeeze(np.asarray(array, np.float64)))
        if values.ndim != 1:
            raise InputError(f"they should be one column of numbers, and have the shape {values.shape}")
        if not np.isfinite(values).all():
            raise InputError(f"number {np.isfinite(values).argmin() + 1} is NaN or infinite")
    return values
