"""What the driver asks of a sampling kernel. Each such kernel has one subclass of `Chains`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from latticebench.progress import Progress
from latticebench.sampling.model import LatticeModel, Series
from latticebench.statistics.autocorrelation import Split

SITES_IN_ALL_CHAINS = 2**26
CHAINS_A_START = 4
LEAST_RIVAL_CHAINS = 16
LEAST_MOVES = 3  # Between samples, so that a rare excitation is not seen twice.

Steps = NDArray[np.int64]
"""A number of steps for each point of a batch."""
Records = TypeVar("Records")
"""Whatever a kernel returns from one call."""


@dataclass(frozen=True)
class Settings:
    """How to sample, with one backend's `kernel`. What is None is chosen or tuned."""

    kernel: Any
    samples: int
    seed: int = 0
    threads: int = 1
    algorithm: str = "auto"
    chains: int | None = None
    thin: int | None = None
    burn_in: int | None = None
    tuning_limit: int | None = None
    label: str = ""
    """Runs of one point with different labels have different random numbers."""
    progress: Progress = field(default_factory=Progress)


class Frames(NamedTuple):
    """Some consecutive records of one point's chains, indexed [chain, record]."""

    series: Series
    rows: NDArray[Any] | None
    """The configurations as they are stored, if they were asked for."""


class Chains(ABC, Generic[Records]):
    """The open chains of a batch of points, which advance in calls of bounded time and memory.

    The points of a batch share a lattice. How points are batched, and how calls are cut, changes no bit.
    """

    site_cost: ClassVar[int] = 16
    """The rough cost of a site in time and memory, where one packed into a single bit costs 1."""

    def __init__(self, models: Sequence[LatticeModel], count: int) -> None:
        self.models = models
        self.count = count
        """The number of chains of each point."""
        self.steps: Steps = np.zeros(len(models), np.int64)
        """The steps that each point has taken."""

    # Planning, which depends on the parameters alone.

    @classmethod
    def split(cls, model: LatticeModel, settings: Settings) -> Split:
        """Share the samples among enough chains for errors, and so few that burn-in is a small part."""
        usual = min(max(32, 2 ** (settings.samples // 256).bit_length()), 4096)
        room = SITES_IN_ALL_CHAINS // (cls.site_cost * model.sites)
        chains = settings.chains or max(min(usual, room), least_chains(model))
        return Split(settings.samples, min(chains, settings.samples))

    @classmethod
    def running(cls, model: LatticeModel, settings: Settings) -> int:
        """Return how many chains run. Those beyond the split's are there to try the other starts."""
        return max(cls.split(model, settings).chains, least_chains(model))

    @classmethod
    def batch_size(cls, model: LatticeModel, settings: Settings) -> int:
        """Return how many points on this lattice may run side by side."""
        return 1

    @classmethod
    @abstractmethod
    def memory(cls, models: Sequence[Any], settings: Settings, keep: bool) -> int:
        """Return about the most bytes that a batch's chains, and the records of one call, take."""

    @classmethod
    @abstractmethod
    def open(cls, models: Sequence[Any], settings: Settings) -> Self:
        """Choose the moves for a batch, and put its chains at their starts."""

    # What a subclass says about its moves.

    @abstractmethod
    def method(self, point: int) -> dict[str, Any]:
        """Return the algorithm's name, and anything else that tables report about it."""

    @abstractmethod
    def moves(self, point: int) -> int:
        """Return the number of sweeps and cluster moves in a step."""

    def updates(self) -> int:
        """Return the site updates in one step of every chain. A cluster move updates each site once."""
        return self.count * sum(model.sites * self.moves(point) for point, model in enumerate(self.models))

    @abstractmethod
    def affordable_steps(self, point: int) -> int:
        """Return how many steps of tuning take no more than some minutes."""

    def warm_up(self, limit: int) -> None:
        """Take any steps that must come before a pilot, up to the limit."""

    def thinning(self, point: int, wanted: int, limit: int) -> int:
        """Return the steps between samples that suit the moves, given those that the correlations ask for."""
        return max(wanted, math.ceil(LEAST_MOVES / self.moves(point)))

    # Calling the kernel.

    @abstractmethod
    def load(self, steps: Steps) -> float:
        """Return the work of these steps, where 1 is as much as one call should do."""

    @abstractmethod
    def records_per_call(self, keep: bool) -> int:
        """Return how many records of every chain fit in the memory of one call."""

    @abstractmethod
    def call(self, thin: Steps, count: int, keep: bool) -> Records:
        """Have the kernel record `count` times, each after `thin` steps, and check what it returns."""

    @abstractmethod
    def frames(self, records: Records, keep: bool, first: int | None = None) -> list[Frames]:
        """Measure what a call returned, for each point.

        Given the number of the `first` record, apply random symmetries of the model to each configuration.
        They cost no energy, and make every copy of an ordered state appear.
        """

    def advance(self, steps: Steps | int) -> None:
        left = np.full_like(self.steps, steps)
        while left.any():
            part = -(-left // math.ceil(self.load(left)))
            self._step(part, 1, keep=False)
            left -= part

    def record(self, thin: Steps | int, count: int, keep: bool = False) -> Iterator[Records]:
        """Yield `count` records of every chain, as many at a time as one call allows."""
        between = np.full_like(self.steps, thin)
        load = self.load(between)
        if load > 1:
            last_step = np.minimum(between, 1)
            for _ in range(count):
                self.advance(between - last_step)
                yield self._step(last_step, 1, keep)
            return
        block = max(1, min(int(1 / load), self.records_per_call(keep)))
        for first in range(0, count, block):
            yield self._step(between, min(block, count - first), keep)

    def watch(self, thin: Steps, count: int) -> Iterator[NDArray[Any]]:
        """Record the series that a pilot watches, as [point, series, chain, record]."""
        for records in self.record(thin, count):
            by_point = zip(self.models, self.frames(records, keep=False), strict=True)
            yield np.array([list(model.watched(frames.series).values()) for model, frames in by_point])

    def _step(self, thin: Steps, count: int, keep: bool) -> Records:
        records = self.call(thin, count, keep)
        self.steps += thin * count
        return records


def least_chains(model: LatticeModel) -> int:
    """Return how many chains must run for every start to be tried several times."""
    if model.rival_starts == 1:
        return 1
    return max(LEAST_RIVAL_CHAINS, CHAINS_A_START * model.rival_starts)
