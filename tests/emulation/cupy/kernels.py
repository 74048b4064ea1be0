"""CUDA source compiled for the host by g++, and launches checked against its C signatures."""

import ctypes
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

HEADER = Path(__file__).parents[1] / "cuda_host.h"
ORDERS = ["forward", "backward", "shuffled"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "--param=asan-stack=0", "-g"]
# The CUDA programming guide's limits, for every compute capability from 3.0.
MAX_GRID, MAX_BLOCK, MAX_PARAMETER_BYTES = 2**31 - 1, 1024, 4096


class Pointer(NamedTuple):
    data: np.ndarray


def checked(argument, is_pointer, size, kind):
    """Check an argument against its C parameter, and return the bytes that the kernel will receive."""
    if is_pointer != isinstance(argument, Pointer):
        raise TypeError("a device array must go to a pointer, and nothing else may")
    data = argument.data if is_pointer else argument
    if not data.flags.c_contiguous:
        raise TypeError("the array is not contiguous")
    if is_pointer and kind == "V":  # An array of structs is uploaded as rows of plain numbers.
        found = data.itemsize * data.shape[-1], "V"
    else:
        found = data.itemsize, data.dtype.kind.replace("u", "i")
    if found != (size, kind):
        raise TypeError(f"the kernel takes {size} bytes of kind {kind}, and was given {found}")
    # An empty CuPy array has no memory, and so a null address.
    return np.array(data.ctypes.data if data.size else 0, np.uintp) if is_pointer else data


class HostModule:
    """A CUDA source, built as a shared library that launches its kernels on the host."""

    @classmethod
    @cache
    def of(cls, code, options):
        return cls(code, options)

    def __init__(self, code, options):
        expanded = subprocess.run(
            ["g++", "-E", "-P", "-xc++", "-"], input=code, text=True, capture_output=True
        )
        pattern = r'extern "C" __global__ (?:__launch_bounds__\((\d+)[^)]*\) )?void (\w+)'
        self.bounds = {name: int(bound or MAX_BLOCK) for bound, name in re.findall(pattern, expanded.stdout)}
        exports = "".join(f"\nEXPORT({name})" for name in self.bounds)
        flags = ["-O1", *SANITIZERS] if os.environ.get("EMULATED_SANITIZE") else ["-O2"]
        flags += ["-Wall", "-Werror", "-Wno-unknown-pragmas", "-fcf-protection=none", "-shared", "-fPIC"]
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "kernels.so"
            command = ["g++", *options, *flags, "-include", HEADER, "-xc++", "-", "-o", library]
            built = subprocess.run(command, input=code + exports, text=True, capture_output=True)
            if built.returncode:
                raise RuntimeError(built.stderr)
            self.library = ctypes.CDLL(str(library))

    def function(self, name):
        bound = self.bounds[name]
        described = (ctypes.c_int * 192)()  # For each parameter: whether it is a pointer, its size and kind.
        count = self.library[f"describe_{name}"](described)
        parameters = [
            (described[3 * n], described[3 * n + 1], chr(described[3 * n + 2])) for n in range(count)
        ]

        def launch(grid, block, arguments, order):
            (blocks,) = grid
            (threads,) = block
            if not (1 <= blocks <= MAX_GRID and 1 <= threads <= min(bound, MAX_BLOCK)):
                raise ValueError(f"{name} cannot be launched as {grid} blocks of {block} threads")
            if len(arguments) != count:
                raise TypeError(f"{name} takes {count} arguments, not {len(arguments)}")
            values = [checked(given, *wanted) for given, wanted in zip(arguments, parameters, strict=True)]
            if sum(value.nbytes for value in values) > MAX_PARAMETER_BYTES:
                raise ValueError(f"the arguments of {name} are too large")
            addresses = (ctypes.c_void_p * count)(*(value.ctypes.data for value in values))
            if not self.library[f"launch_{name}"](blocks, threads, ORDERS.index(order), addresses):
                raise RuntimeError(f"in {name}, some threads wait at a barrier that others never reach")

        return launch
