"""Kernels that are subtly wrong, and right ones to set beside them: one module for each kernel.

A module is named after its kernel, with underscores. It has `FAULTS`, a list of `Fault`, and may have:

- `RIGHT`, `SLUGGISH` and `SLOW`: correct kernels by name, which must pass, not fail, and be inconclusive.
- `DIALS`: a list of `Dial`.
- `SAMPLES`: the cases' samples for each level, which calibration reduces.
- `CONTINUOUS`: a pattern for the names of the checks whose p-values must be uniform.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pytest

import latticebench


class Fault(NamedTuple):
    name: str
    kernel: Any
    case: str
    """Part of the name of the case that must fail."""
    level: str = "quick"
    follows_stream: bool = False


class Dial(NamedTuple):
    """A fault of any size, with the smallest that docs/calibration.md says each level detects."""

    name: str
    kernel: Callable[[float], Any]
    case: str
    quick: float
    full: float


def modules():
    paths = sorted(set(Path(__file__).parent.glob("*.py")) - {Path(__file__)})
    return {path.stem.replace("_", "-"): import_module(f"tests.wrong.{path.stem}") for path in paths}


def listed(attribute, keep=lambda _: True):
    """Test parameters: a kernel's name, and an entry of its module."""
    return [
        pytest.param(kernel, entry, id=f"{kernel}: {entry[0]}")
        for kernel, module in modules().items()
        for entries in [getattr(module, attribute, [])]
        for entry in (entries.items() if isinstance(entries, dict) else entries)
        if keep(entry)
    ]


def put_to_test(kernel, implementation, follows_stream=False, **options):
    backend = latticebench.Backend("suspect", {kernel: implementation}, follows_stream=follows_stream)
    return latticebench.validate(backend, kernel=kernel, threads=1, isolate=False, **options)
