"""Checking the arrays that a kernel returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError


def checked(result: Any, name: str, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    found = (result.shape, result.dtype) if isinstance(result, np.ndarray) else type(result).__name__
    if found != (shape, dtype):
        raise ContractError(f"{name} returned {found}, not a NumPy array {shape} of {dtype.__name__}")
    return result
