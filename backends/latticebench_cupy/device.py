"""Compiled kernels, and the device's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy

from latticebench import InputError
from latticebench_cupy.source import OPTIONS, source

ADVICE = "Ask for fewer chains or smaller lattices, or use --backend numba."


@cache
def kernel(name: str, label_bits: int = 32) -> Any:
    """Compile the source if need be, and return one kernel. Cluster labels have `label_bits` bits."""
    return cupy.RawModule(code=source(label_bits), options=OPTIONS).get_function(name)


@contextmanager
def device_memory() -> Iterator[None]:
    """Turn a failed allocation on the device into an error that says what to do."""
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise InputError(f"the GPU ran out of memory. {error} {ADVICE}") from error
