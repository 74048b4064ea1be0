"""What a plugin hands over: models, backends, tasks and kernel contracts.

These records are cheap to list. Wherever they take a heavy object, they also take its name as
"module:attribute", and import it on first use.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import pluggy

from latticebench.errors import InputError

API_VERSION = 1
"""Any change that breaks plugins raises this. A plugin's module states its own as `latticebench_api`."""

hookimpl = pluggy.HookimplMarker("latticebench")


def resolve(target: Any) -> Any:
    """Import the object that "module:attribute" names. Any other object is returned as it is."""
    return resolve_name(target) if isinstance(target, str) else target


@dataclass(frozen=True)
class Model:
    """A lattice model, which `--model` chooses by its name."""

    name: str
    summary: str
    definition: Any
    """A subclass of `latticebench.LatticeModel` that has the same name."""


@dataclass(frozen=True)
class Backend:
    """A backend supplies some or all kernels, by the names of their contracts."""

    name: str
    kernels: Mapping[str, Any]
    summary: str = ""
    version: str = ""
    follows_stream: bool = False
    """Whether it returns the very bits that the reference does."""
    unavailable: Callable[[], str | None] = lambda: None
    """Returns why it cannot run on this machine, if it cannot."""
    environment: Callable[[], Mapping[str, str]] = dict
    """Returns the libraries and devices to record in a result."""
    compile_seconds: Callable[[], float] = float
    """A clock that runs only while it compiles, so that times can leave that out."""
    synchronize: Callable[[], object] | None = None
    """For a backend on a device, this waits until the device has finished its work."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and isinstance(self.kernels, Mapping)):
            raise InputError(
                'a Backend takes a name and a dict, as in Backend("mine", {KERNEL_NAME: kernel})'
            )


@dataclass(frozen=True)
class Task:
    """An experiment, which `latticebench run` chooses by its name."""

    name: str
    summary: str
    experiment: Any
    """A subclass of `latticebench.experiment.Experiment`."""


@dataclass(frozen=True)
class Kernel:
    """The contract of a hot operation, with the means to check it and to time it."""

    name: str
    interface: Any
    """The class of which every implementation is an instance, or a tuple of such classes."""
    cases: Any
    """A function from a level to a list of `latticebench.conformance.Case`."""
    workloads: Any
    """A function that returns a list of `latticebench.workloads.Workload`."""
    chains: Any = None
    """For a kernel that samples models, the subclass of `latticebench.sampling.chains.Chains` to drive it."""
