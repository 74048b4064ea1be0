"""From a file of any supported format to one array of numbers."""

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


class Source(NamedTuple):
    """A file, and the name of an array in it if the user wrote FILE:NAME."""

    path: Path
    member: str | None

    @classmethod
    def of(cls, given: str | os.PathLike[str]) -> "Source":
        path, member = Path(given).expanduser(), None
        front, colon, back = str(path).rpartition(":")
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
        if self.member is not None or not h5py.is_hdf5(self.path):
            return False
        with reading(self.path), h5py.File(self.path) as file:
            return "format" in file.attrs and "points" in file


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Whatever a library raises on a damaged file becomes a message that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from error
    except Exception as error:
        raise InputError(
            f"cannot read {name}, which may be cut short or damaged: {describe(error)}"
        ) from error


def choose(arrays: Mapping[str, Any], member: str | None) -> Any:
    """The named array, or the only one, or the only one that is more than a list of numbers."""
    if member is not None:
        if member.lstrip("/") not in arrays:
            raise InputError(unknown("array", member, arrays))
        return arrays[member.lstrip("/")]
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
    tables = {name: array for name, array in numeric.items() if sum(side > 1 for side in array.shape) > 1}
    if len(candidates := tables or numeric) == 1:
        return next(iter(candidates.values()))
    if not candidates:
        raise InputError("it holds no array of real numbers")
    raise InputError(f"it holds several arrays ({', '.join(list(candidates)[:8])}): name one as FILE:NAME")


def read_hdf5(source: Source) -> NDArray[Any]:
    with h5py.File(source.path) as file:
        names: list[str] = []
        file.visit(names.append)
        array = choose(
            {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}, source.member
        )
        return np.asarray(array).T if "MATLAB_class" in array.attrs else np.asarray(array)


def read_array(source: Source) -> NDArray[Any]:
    path, suffix = source.path, source.path.suffix.lower()
    arrays: dict[str, Any]
    with reading(path):
        if suffix in (".h5", ".hdf5", ".hdf") or h5py.is_hdf5(path):  # MATLAB 7.3 files are HDF5 too.
            return read_hdf5(source)
        if suffix == ".npy":
            arrays = {"": np.lib.format.open_memmap(path, "r")}
            if arrays[""].offset + arrays[""].nbytes < path.stat().st_size:
                raise InputError("it holds more than one array, as when np.save is called on it repeatedly")
        elif suffix == ".npz":
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = {name: archive[name] for name in archive if source.member in (None, name)} or dict(
                    archive
                )
        elif suffix == ".mat":
            from scipy.io import loadmat

            arrays = {name: array for name, array in loadmat(path).items() if isinstance(array, np.ndarray)}
        elif suffix in (".pkl", ".pickle", ".p"):
            arrays = read_pickle(path)
        else:
            arrays = {"": read_text(path)}
        return choose(arrays, source.member)


def read_column(given: Any, what: str) -> NDArray[np.float64]:
    """One finite number for each row of the data, from a file or an array."""
    named = isinstance(given, str | os.PathLike)
    array = read_array(Source.of(given)) if named else given
    with reading(f"the {what}" + (f" in {given}" if named else "")):
        values = np.atleast_1d(np.squeeze(np.asarray(array, np.float64)))
        if values.ndim != 1:
            raise InputError(f"they should be one column of numbers, and have the shape {values.shape}")
        if not np.isfinite(values).all():
            raise InputError(f"number {np.isfinite(values).argmin() + 1} is NaN or infinite")
    return values
