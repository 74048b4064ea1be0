"""The options with which any spin model is sampled."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from latticebench.progress import Progress

Implementation = TypeVar("Implementation")


@dataclass(frozen=True)
class SamplingOptions(Generic[Implementation]):
    """How to sample. What is None is chosen or tuned."""

    sampler: Implementation
    samples: int
    seed: int = 0
    threads: int = 1
    algorithm: str = "auto"
    chains: int | None = None
    thin: int | None = None
    burn_in: int | None = None
    tuning_limit: int | None = None
    progress: Progress = field(default_factory=Progress)
