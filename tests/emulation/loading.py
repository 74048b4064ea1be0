"""The backend's real Python code, bound to the test double."""

import importlib.util
import sys
from unittest.mock import patch

import latticebench_cupy.launches  # noqa: F401  Imported now, so that they outlive the patch below.
from tests.emulation import cupy


def emulated_backend(fault=None):
    """A fresh copy of the sampler module. A fault is a piece of CUDA source and its replacement."""
    specification = importlib.util.find_spec("latticebench_cupy.sampler")
    module = importlib.util.module_from_spec(specification)
    with patch.dict(sys.modules, cupy=cupy):
        specification.loader.exec_module(module)
    if fault:
        source = module.source
        assert fault[0] in source(32)
        module.source = lambda label_bits: source(label_bits).replace(*fault)
    return module
