"""A strict stand-in for the part of CuPy that the backend calls. It runs kernels on the host.

Each rule names the place in CuPy 14.3's source that it follows. Where CuPy would pass bad bytes to a
kernel without a word, this raises. Anything that the backend does not use is absent.
"""

import os
import weakref
from types import SimpleNamespace

import numpy as np

from .kernels import HostModule, Pointer

__version__ = "test double"

device = SimpleNamespace(
    order=os.environ.get("EMULATED_ORDER", "forward"),
    multiprocessors=132,
    memory=8 * 2**30,
    used=0,
    uploaded=0,
    launches=[],
)


class OutOfMemoryError(MemoryError):
    """cupy/cuda/memory.pyx: a MemoryError."""


def _release(size):
    device.used -= size


class ndarray:
    """Device memory. It has no arithmetic or indexing, so host and device data cannot mix."""

    __array_ufunc__ = None

    def __init__(self, data):
        if data.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {data.dtype}")
        if device.used + data.nbytes > device.memory:
            raise OutOfMemoryError(f"Out of memory allocating {data.nbytes:,} bytes.")
        device.used += data.nbytes
        weakref.finalize(self, _release, data.nbytes)
        self._data, self.shape, self.dtype = data, data.shape, data.dtype

    def __array__(self, dtype=None, copy=None):
        """cupy/_core/core.pyx, __array__."""
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def get(self):
        """cupy/_core/core.pyx, get: a blocking copy, in C order."""
        return self._data.copy("C")


def asarray(a, dtype=None, order=None):
    """cupy/_core/core.pyx, _array_default: a copy, which keeps Fortran order unless told otherwise."""
    device.uploaded += a.nbytes
    return ndarray(np.array(a, dtype, order=order or "A"))


def zeros(shape, dtype=float):
    return ndarray(np.zeros(shape, dtype))


def empty(shape, dtype=float):
    """The memory pool hands back whatever the last user left."""
    data = np.empty(shape, dtype)
    data.reshape(-1).view(np.uint8)[:] = 0xA5
    return ndarray(data)


def _marshal(argument):
    """cupy/cuda/function.pyx, _pointer: a device array is its address, whatever its strides."""
    if isinstance(argument, ndarray):
        return Pointer(argument._data)
    if isinstance(argument, np.ndarray) and argument.size != 1:
        raise TypeError("Only numpy.ndarrays of size one can be passed by value.")
    if not isinstance(argument, np.ndarray | np.generic | int | float):
        raise TypeError(f"Unsupported type {type(argument)}")
    return np.asarray(argument)  # cupy/_core/_scalar.pyx: a Python number has 64 bits.


class RawModule:
    """cupy/_core/raw.pyx: compiles when first used."""

    def __init__(self, code=None, *, options=()):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self._code, self._options = code, options

    def get_function(self, name):
        function = HostModule.of(self._code, self._options).function(name)

        def call(grid, block, args):
            """cupy/cuda/function.pyx, Function.__call__: tuples, of which a zero silently becomes one."""
            if not (isinstance(grid, tuple) and isinstance(block, tuple) and isinstance(args, tuple)):
                raise TypeError("grid, block and args must be tuples")
            device.launches.append(name)
            function(grid, block, [_marshal(argument) for argument in args], device.order)

        return call


class Device:
    """cupy/cuda/device.pyx."""

    id = 0

    @property
    def attributes(self):
        return {"MultiProcessorCount": device.multiprocessors}

    @property
    def mem_info(self):
        return device.memory - device.used, device.memory

    def synchronize(self):
        """Kernels have finished by the time that their launch returns."""


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=Device,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    # cupy_backends/cuda/api/runtime.pyx: the name is bytes, and the version is 1000 major + 10 minor.
    runtime=SimpleNamespace(
        getDeviceProperties=lambda number: {"name": b"host emulation"}, driverGetVersion=lambda: 13000
    ),
)
