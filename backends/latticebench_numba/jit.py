"""How this package's functions are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

from latticebench.ising import contract
from latticebench.phi4 import contract as field_contract
from latticebench.sampling import stream
from latticebench.spins import contract as spin_contract

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counting (_nrt) on the arrays they pass round.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """Compile a helper that LLVM merges into its callers."""
    return njit(function, forceinline=True, no_cpython_wrapper=True, **OPTIONS)


def pasted(function: Function) -> Function:
    """Paste a helper into its callers before they are compiled.

    This saves time on a large helper, since compiling a function optimises all its callees again.
    """
    return njit(function, inline="always", **OPTIONS)


def compiled(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return njit(function, no_cpython_wrapper=True, **OPTIONS)


def kernel(function: Function) -> Function:
    """Compile an entry point, which releases the GIL and is cached on disk where a folder can be written.

    Numba's cache watches only the entry point's own file, so the name under which it is cached
    carries a digest of every file that its callees and constants come from.
    """
    sources = [
        *sorted(Path(__file__).parent.glob("*.py")),
        Path(stream.__file__),
        Path(contract.__file__),
        Path(field_contract.__file__),
        Path(spin_contract.__file__),
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    function.__qualname__ += f"_{digest[:16]}"
    dispatcher = njit(function, nogil=True, **OPTIONS)
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher
