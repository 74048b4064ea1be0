"""The interface between the core and a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from latticebench.checks import Check
from latticebench.parameters import Parameters
from latticebench.progress import Progress

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench.ensemble import Ensemble
    from latticebench.result import Result


class Metric(NamedTuple):
    value: float
    error: float


class Needs(NamedTuple):
    """Bytes."""

    memory: int = 0
    disk: int = 0


@dataclass(frozen=True)
class Context:
    kernels: dict[str, Any]
    seed: int
    threads: int
    saving: bool
    """Whether the result goes to a folder. If not, nothing may be written."""
    folder: Path | None = None
    """Where to write arrays, once work has begun."""
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, "pd.DataFrame"]
    checks: list[Check]
    metrics: dict[str, Metric] = field(default_factory=dict)
    ensemble: "Ensemble | None" = None
    arrays: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each .npz file, its arrays."""
    notes: list[str] = field(default_factory=list)
    """What the user should know that is neither a number nor a verdict."""


class Experiment(ABC):
    """A task's work, written once for every backend."""

    parameters: ClassVar[type[Parameters]]
    kernels: ClassVar[tuple[str, ...]] = ()
    headline: ClassVar[dict[str, list[str]]] = {}
    """For each table that the terminal shows, its columns there."""

    def kernels_for(self, params: Any) -> tuple[str, ...]:
        return self.kernels

    def needs(self, params: Any, context: Context) -> Needs:
        """What the run will take. Called before any work, so also the place to refuse one."""
        return Needs()

    @abstractmethod
    def run(self, params: Any, context: Context) -> Outcome: ...

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        return {}
