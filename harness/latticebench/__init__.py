"""Fast, cross-validated experiments for machine learning on lattice physics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latticebench.errors import BackendError, InputError, LatticebenchError, UnsupportedError
from latticebench.plugins.records import API_VERSION, Backend, Kernel, Model, Task, hookimpl

if TYPE_CHECKING:
    from latticebench.analysis import Analysis, DataParameters
    from latticebench.execution.job import run
    from latticebench.rbm.stack import RbmStack
    from latticebench.reports.page import report
    from latticebench.results.ensemble import Ensemble
    from latticebench.results.result import Result, load
    from latticebench.sampling.model import LatticeModel
    from latticebench.sampling.plain import PlainSampler
    from latticebench.sampling.sites import Spins
    from latticebench.sampling.spin_model import SpinModel, Term
    from latticebench.suites.record import SuiteResult, load_suite
    from latticebench.suites.running import suite
    from latticebench.timing.bench import bench
    from latticebench.validation.running import validate

# These bring in NumPy and pandas, which `latticebench list` and `--help` do without.
_LAZY = {
    "Analysis": "analysis",
    "DataParameters": "analysis",
    "Ensemble": "results.ensemble",
    "LatticeModel": "sampling.model",
    "PlainSampler": "sampling.plain",
    "RbmStack": "rbm.stack",
    "Result": "results.result",
    "SpinModel": "sampling.spin_model",
    "Spins": "sampling.sites",
    "Term": "sampling.spin_model",
    "SuiteResult": "suites.record",
    "bench": "timing.bench",
    "load": "results.result",
    "load_suite": "suites.record",
    "report": "reports.page",
    "run": "execution.job",
    "suite": "suites.running",
    "validate": "validation.running",
}

__all__ = [
    "API_VERSION",
    "Analysis",
    "Backend",
    "BackendError",
    "DataParameters",
    "Ensemble",
    "InputError",
    "Kernel",
    "LatticeModel",
    "LatticebenchError",
    "Model",
    "PlainSampler",
    "RbmStack",
    "Result",
    "SpinModel",
    "Spins",
    "SuiteResult",
    "Task",
    "Term",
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
