"""Fast, cross-validated experiments for machine learning on lattice physics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latticebench.errors import BackendError, InputError, LatticebenchError
from latticebench.extension import Backend, Kernel, Task, hookimpl

if TYPE_CHECKING:
    from latticebench.ensemble import Ensemble
    from latticebench.ising.plain import PlainSampler
    from latticebench.rbm.stack import RbmStack
    from latticebench.result import Result, load
    from latticebench.running import run
    from latticebench.validation import validate

# These bring in NumPy and pandas, which `latticebench list` and `--help` do without.
_LAZY = {
    "Ensemble": "ensemble",
    "PlainSampler": "ising.plain",
    "RbmStack": "rbm.stack",
    "Result": "result",
    "load": "result",
    "run": "running",
    "validate": "validation",
}

__all__ = [
    "Backend",
    "BackendError",
    "Ensemble",
    "InputError",
    "Kernel",
    "LatticebenchError",
    "PlainSampler",
    "RbmStack",
    "Result",
    "Task",
    "hookimpl",
    "load",
    "run",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("latticebench")
    if name in _LAZY:
        return getattr(import_module(f"latticebench.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'latticebench' has no attribute {name!r}")
