"""Where work runs: here, in local processes, on a Dask cluster, or as one shard of a job array."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from latticebench.execution.worker import Crew, message, opened
from latticebench.parameters import Common, Parameters

Call = Callable[[], Any]


class Pool(NamedTuple):
    map: Callable[[Sequence[Call]], Iterator[tuple[int, Any]]]
    """As each call ends, its number and its answer, or the `LatticebenchError` that stopped it."""
    slots: int
    threads: int
    """For each call."""
    remote: bool = False
    """Whether the calls may be unable to see this machine's files."""

    def call(self, fill: Callable[[Path | None], Any], place: Path | None) -> Call:
        """Of `fill` on a folder. From a remote worker, its answer is then the files, for `unpack`."""
        return partial(collected, fill) if place and self.remote else partial(fill, place)


def as_shard(given: Any) -> Any:
    if given is None:
        return None
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if (match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)) and 1 <= int(match[1]) <= int(match[2]):
        return int(match[1]), int(match[2])
    raise ValueError("it should be I/N with I from 1 to N, such as 3/8")


class Spread(Parameters):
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
        return bool(self.workers or self.scheduler)

    def pool(self, common: Common, calls: int) -> AbstractContextManager[Pool]:
        if self.scheduler:
            from latticebench.execution.cluster import cluster

            return cluster(self.scheduler, common.threads or 1)
        count = min(self.workers or 1, calls)
        return processes(count, max(1, common.thread_count // count))


@contextmanager
def processes(count: int, threads: int) -> Iterator[Pool]:
    crew = Crew(threads)

    def run(calls: Sequence[Call]) -> Iterator[tuple[int, Any]]:
        futures = {waiters.submit(crew.ask, message(call)): n for n, call in enumerate(calls)}
        for future in as_completed(list(futures)):
            yield futures.pop(future), opened(future.result())

    with ThreadPoolExecutor(count) as waiters:
        try:
            yield Pool(run, count, threads)
        finally:
            waiters.shutdown(wait=False, cancel_futures=True)
            crew.dismiss()


def collected(fill: Callable[[Path], object]) -> dict[str, bytes]:
    """The files that `fill` puts in a folder, for a worker that has to send them home."""
    with tempfile.TemporaryDirectory(prefix="latticebench-") as place:
        fill(Path(place))
        return {path.name: path.read_bytes() for path in Path(place).iterdir() if path.name != ".lock"}


def unpack(files: dict[str, bytes], place: Path) -> None:
    place.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (place / Path(name).name).write_bytes(content)
