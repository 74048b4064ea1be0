"""Pickles of plain arrays, read without calling anything that the file names.

Even NumPy's own constructors stay out of reach: stand-ins collect their arguments, and the array is
then made from its bytes.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError

NUMPY_NAMES = "_reconstruct", "_frombuffer", "ndarray", "dtype"


class StandIn:
    """A record of the arguments and the state that a pickle meant for one of NumPy's constructors."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class Dtype(StandIn):
    """The stand-in for a dtype. Only plain numbers are accepted."""

    def build(self) -> np.dtype[Any]:
        if not re.fullmatch(r"b1|[iu][1248]|f[248]", str(self.arguments[0])):
            raise InputError(f"it holds an array of type {self.arguments[0]!r}, and not of numbers")
        return np.dtype(self.arguments[0]).newbyteorder(self.state[1])


class Array(StandIn):
    """The stand-in for an array."""

    def build(self) -> NDArray[Any]:
        if hasattr(self, "state"):
            _, shape, dtype, fortran, data = self.state
        else:  # Protocol 5.
            data, dtype, shape, order = self.arguments
            fortran = order == "F"
        kind = dtype.build()
        data = data.encode("latin1") if isinstance(data, str) else data
        return np.frombuffer(data, kind).reshape(shape, order="F" if fortran else "C")


class Unpickler(pickle.Unpickler):
    """An unpickler that hands out stand-ins, and refuses every other name."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in NUMPY_NAMES:
            return Dtype if name == "dtype" else Array
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return lambda text, _: text
        raise InputError(f"it asks for {module}.{name}, and only plain NumPy arrays are read from a pickle")


def read_pickle(path: Path) -> dict[str, NDArray[Any]]:
    """Read an array, a list of arrays or a dictionary of them. A list of one shape is stacked."""
    with path.open("rb") as file:
        found = Unpickler(file, encoding="latin1").load()
        if file.read(1):
            raise InputError("it holds more than one pickle")
    if isinstance(found, list | tuple) and found and all(isinstance(item, Array) for item in found):
        arrays = [item.build() for item in found]
        if len({array.shape for array in arrays}) == 1:
            return {"": np.stack(arrays)}
        return {str(number): array for number, array in enumerate(arrays)}
    named = found if isinstance(found, dict) else {"": found}
    return {str(name): item.build() for name, item in named.items() if isinstance(item, Array)}
