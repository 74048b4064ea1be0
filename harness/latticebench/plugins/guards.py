"""Checking the arrays that a kernel returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError
from latticebench.plugins.watchdog import WATCHDOG


def checked(result: Any, name: str, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """Return what a kernel returned, if it has this shape and type. That also shows that it has not hung."""
    WATCHDOG.wind()
    if not (isinstance(result, np.ndarray) and (result.shape, result.dtype) == (shape, dtype)):
        found = (
            f"{result.shape} of {result.dtype}" if isinstance(result, np.ndarray) else type(result).__name__
        )
        raise ContractError(f"{name} returned {found}, not a NumPy array {shape} of {dtype.__name__}")
    return result


def unchanged(given: NDArray[Any], original: NDArray[Any], name: str) -> None:
    """Check that a kernel left `given`, its copy of `original`, as it was."""
    changed = given != original
    if changed.any():
        raise ContractError(
            f"the kernel changed its input: {name}{np.argwhere(changed)[0].tolist()} "
            f"is now {given[changed][0]}, not {original[changed][0]}"
        )
