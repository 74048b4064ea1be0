"""Fast, cross-validated experiments for machine learning on lattice physics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latticebench.errors import BackendError, InputError, LatticebenchError
from latticebench.extension import API_VERSION, Backend, Kernel, Task, UnsupportedError, hookimpl

if TYPE_CHECKING:
    from latticebench.ensemble import Ensemble
    from latticebench.ising.plain import PlainSampler
    from latticebench.rbm.stack import RbmStack
    from latticebench.reports.page import report
    from latticebench.result import Result, load
    from latticebench.running import run
    from latticebench.suites.record import SuiteResult, load_suite
    from latticebench.suites.running import suite
    from latticebench.timing.bench import bench
    from latticebench.validation import validate

# These bring in NumPy and pandas, which `latticebench list` and `--help` do without.
_LAZY = {
    "Ensemble": "ensemble",
    "PlainSampler": "ising.plain",
    "RbmStack": "rbm.stack",
    "Result": "result",
    "SuiteResult": "suites.record",
    "bench": "timing.bench",
    "load": "result",
    "load_suite": "suites.record",
    "report": "reports.page",
    "run": "running",
    "suite": "suites.running",
    "validate": "validation",
}

__all__ = [
    "API_VERSION",
    "Backend",
    "BackendError",
    "Ensemble",
    "InputError",
    "Kernel",
    "LatticebenchError",
    "PlainSampler",
    "RbmStack",
    "Result",
    "SuiteResult",
    "Task",
    "UnsupportedError",
    "bench",
    "hookimpl",
    "load",
    "load_suite",
    "report",
    "run",
    "suite",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("latticebench")
    if name in _LAZY:
        return getattr(import_module(f"latticebench.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'latticebench' has no attribute {name!r}")
