"""Where work runs: here, in local processes, on a Dask cluster, or as one shard of a job array."""

import re
from contextlib import AbstractContextManager
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from latticebench.execution.cluster import cluster_pool
from latticebench.execution.pools import Pool, local_pool
from latticebench.parameters import Common, Parameters


def as_shard(given: Any) -> tuple[int, int] | None:
    """Read "3/8" or (3, 8) as the third shard of eight."""
    if given is None:
        return None
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("it should be I/N with I from 1 to N, such as 3/8")
    return int(match[1]), int(match[2])


class Placement(Parameters):
    """The options that say where work runs. With none of them, it runs in this process."""

    workers: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = Field(default=None, min_length=1)
    shard: Annotated[tuple[int, int] | None, BeforeValidator(as_shard)] = None

    @model_validator(mode="after")
    def one_pool(self) -> Self:
        if self.workers and self.scheduler:
            raise ValueError("give --workers or --scheduler, and not both")
        return self

    @property
    def pooled(self) -> bool:
        """Whether work goes to a pool of other processes."""
        return bool(self.workers or self.scheduler)

    def pool(self, common: Common, calls: int) -> AbstractContextManager[Pool]:
        """Open the pool for so many calls. Local processes divide the run's threads among them."""
        if self.scheduler:
            return cluster_pool(self.scheduler, common.threads or 1)
        count = min(self.workers or 1, calls)
        return local_pool(count, max(1, common.thread_count // count))
