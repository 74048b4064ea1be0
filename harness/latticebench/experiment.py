"""The interface between the core and a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from latticebench.checks import Check
from latticebench.parameters import Parameters
from latticebench.progress import Progress
from latticebench.statistics.metric import Metric

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench.results.ensemble import Ensemble
    from latticebench.results.result import Result


class Needs(NamedTuple):
    """The bytes of memory and of disk that a run will take."""

    memory: int = 0
    disk: int = 0


@dataclass(frozen=True)
class Context:
    """What the core hands to a task, besides its parameters."""

    kernels: dict[str, Any]
    seed: int
    threads: int
    saving: bool
    """Whether the result goes to a folder. If not, nothing may be written."""
    folder: Path | None = None
    """Where to write arrays, once work has begun."""
    progress: Progress = field(default_factory=Progress)
    loaded: Any = None
    """What the task's `load` returned."""
    scanned: "Outcome | None" = None
    """The outcome of all the task's `points`."""


@dataclass(frozen=True)
class Outcome:
    """What a task hands back. The core adds the request and the environment to make a `Result`."""

    tables: dict[str, "pd.DataFrame"]
    checks: list[Check]
    metrics: dict[str, Metric] = field(default_factory=dict)
    ensemble: "Ensemble | None" = None
    arrays: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each .npz file, its arrays."""
    notes: list[str] = field(default_factory=list)
    """What the user should know that is neither a number nor a verdict."""
    headline: dict[str, list[str]] = field(default_factory=dict)
    """Like the task's own `headline`, for tables whose columns depend on the run."""


class Points(NamedTuple):
    """A scan that the core may cut anywhere, to resume it or to share it out."""

    params: Parameters
    work: Sequence[int]
    """Each point's rough cost, in sites times samples."""
    run: Callable[[Any, Context, range], Outcome]
    """Runs some points. Their rows, checks and samples are the same whichever others they run with."""


Rule = Literal["identical", "rounding", "errors", "ignored"] | float
"""How two backends' values of an output compare. A number is a tolerance, on top of any errors."""


class Experiment(ABC):
    """A task's work, written once for every backend."""

    parameters: ClassVar[type[Parameters]] = Parameters
    kernels: ClassVar[tuple[str, ...]] = ()
    headline: ClassVar[dict[str, list[str]]] = {}
    """For each table that the terminal shows, its columns there."""
    captions: ClassVar[dict[str, str]] = {}
    """For each figure, a sentence on what it shows."""
    threaded_algebra: ClassVar[bool] = False
    """Whether BLAS may use every thread. Its sums then round differently for each number of threads, which
    is harmless only if nothing amplifies that, as a fit or a Markov chain would."""

    def kernels_for(self, params: Any) -> tuple[str, ...]:
        return self.kernels

    def load(self, params: Any, context: Context) -> Any:
        """Read and check what the task works on. `needs` and `run` get it as `context.loaded`."""
        return None

    def needs(self, params: Any, context: Context) -> Needs:
        """Estimate what the run will take, so that one which cannot fit is refused before any work."""
        return Needs()

    def points(self, params: Any) -> Points | None:
        """Return the scan that the task begins with. The core runs it, and gives `context.scanned`."""
        return None

    def agreement(self, params: Any, same_stream: bool) -> dict[str, Rule]:
        """Return the rules for comparing backends, by patterns of outputs. The last that matches holds.

        Outputs are named `ensemble`, METRIC, TABLE.COLUMN and FILE.ARRAY. Without a rule, those that have
        errors must agree within them. `same_stream` says whether both backends follow the stream.
        """
        return {}

    @abstractmethod
    def run(self, params: Any, context: Context) -> Outcome: ...

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        return {}
