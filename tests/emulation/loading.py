"""The backend's real Python code, bound to the test double."""

import importlib
import sys
from types import SimpleNamespace

from latticebench.plugins.records import resolve
from latticebench_cupy import latticebench_backends
from tests.emulation import cupy

(RECORD,) = latticebench_backends()


def bound_to_cupy():
    return [name for name in sys.modules if name.startswith("latticebench_cupy.") and uses_cupy(name)]


def uses_cupy(name):
    return hasattr(sys.modules[name], "cupy") or hasattr(sys.modules[name], "kernel")


def load_backend():
    """Import the backend, and return its `kernels` by name and its modules `device` and `ising`."""
    modules = {name: importlib.import_module(f"latticebench_cupy.{name}") for name in ("device", "ising")}
    return SimpleNamespace(
        kernels={name: resolve(place) for name, place in RECORD.kernels.items()}, **modules
    )


def emulated_backend(fault=None):
    """Load fresh copies of the modules that use CuPy, bound to the double.

    A fault is a piece of CUDA source and its replacement.
    """
    real = {name: sys.modules.pop(name) for name in ["cupy", *bound_to_cupy()] if name in sys.modules}
    sys.modules["cupy"] = cupy
    backend = load_backend()
    for name in ["cupy", *bound_to_cupy()]:
        del sys.modules[name]
    sys.modules.update(real)
    if fault:
        source = backend.device.source
        assert fault[0] in source(32)
        backend.device.source = lambda label_bits: source(label_bits).replace(*fault)
    return backend
