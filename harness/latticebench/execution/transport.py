"""Sending backends, kernels and anything that holds them to another process.

A record that came from a plugin travels as its name, and the other process loads the same plugins. Anything
else, such as a backend made in a notebook, is copied by cloudpickle.
"""

import io
import pickle
from typing import Any

import cloudpickle

from latticebench.errors import InputError, describe
from latticebench.plugins.records import Backend, Kernel
from latticebench.plugins.registry import registry


def loaded_backend(name: str) -> Backend:
    return registry().backends[name]


def loaded_kernel(name: str) -> Kernel:
    return registry().kernels[name]


def copied_kernel(fields: dict[str, Any]) -> Kernel:
    """Rebuild a kernel's contract and register it, since backends refer to it by name."""
    kernel = Kernel(**fields)
    registry().kernels[kernel.name] = kernel
    return kernel


class RecordPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that has each record looked up or rebuilt by one of the functions above."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, Backend) and registry().is_loaded(item):
            return loaded_backend, (item.name,)
        if isinstance(item, Kernel) and registry().is_loaded(item):
            return loaded_kernel, (item.name,)
        if isinstance(item, Kernel):
            return copied_kernel, (vars(item),)
        return super().reducer_override(item)


def pack(item: object, description: str) -> bytes:
    """Turn an object into bytes for `unpack`. The description names it if that is impossible."""
    buffer = io.BytesIO()
    try:
        RecordPickler(buffer).dump(item)
    except Exception as error:
        raise InputError(f"{description} cannot be sent to another process: {describe(error)}") from error
    return pickle.dumps((registry().files, buffer.getvalue()))


def unpack(packed: bytes) -> Any:
    """Load the sender's plugin files, and then rebuild the object that it packed."""
    files, pickled = pickle.loads(packed)
    for path in files:
        registry().add_file(path)
    return pickle.loads(pickled)
