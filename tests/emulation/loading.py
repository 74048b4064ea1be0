"""The backend's real Python code, bound to the test double."""

import importlib
import sys
from types import SimpleNamespace

from tests.emulation import cupy

MODULES = {name: f"latticebench_cupy.{name}" for name in ("device", "sampler", "matrix", "fields")}


def load_backend():
    return SimpleNamespace(**{name: importlib.import_module(module) for name, module in MODULES.items()})


def emulated_backend(fault=None):
    """Fresh copies of the modules that use CuPy. A fault is a piece of CUDA source and its replacement."""
    names = ["cupy", *MODULES.values()]
    real = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.modules["cupy"] = cupy
    backend = load_backend()
    for name in names:
        del sys.modules[name]
    sys.modules.update(real)
    if fault:
        source = backend.device.source
        assert fault[0] in source(32)
        backend.device.source = lambda label_bits: source(label_bits).replace(*fault)
    return backend
