"""Making many calls at once, each in a worker process. One that dies takes only its own call with it."""

import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from latticebench.errors import BackendError, LatticebenchError, blame
from latticebench.execution import transport
from latticebench.execution.worker import BLAS_THREADS, Worker
from latticebench.results import folder

THREAD_LIMITS = (*BLAS_THREADS, "OMP_NUM_THREADS", "NUMBA_NUM_THREADS")

Call = Callable[[], Any]


class Pool(NamedTuple):
    """Somewhere to make calls: local processes, or a cluster."""

    map: Callable[[Sequence[Call]], Iterator[tuple[int, Any]]]
    """Yields, as each call ends, its number and its answer, or the `LatticebenchError` that stopped it."""
    slots: int
    """How many calls run at once."""
    threads: int
    """How many threads each call has."""
    remote: bool = False
    """Whether the calls may be unable to see this machine's files."""

    def writing_to(self, place: Path | None, write: Callable[[Path | None], Any]) -> Call:
        """Return the call `write(place)`. A remote one writes elsewhere, and answers with the `Files`."""
        if place is not None and self.remote:
            return partial(Files.written_by, write)
        return partial(write, place)


class Files(NamedTuple):
    """The contents of a folder, on their way back from a remote worker."""

    contents: dict[str, bytes]

    @staticmethod
    def written_by(write: Callable[[Path], object]) -> "Files":
        with tempfile.TemporaryDirectory(prefix="latticebench-") as place:
            write(Path(place))
            paths = [path for path in Path(place).iterdir() if path.name != folder.LOCK]
            return Files({path.name: path.read_bytes() for path in paths})

    def save(self, place: Path) -> None:
        place.mkdir(parents=True, exist_ok=True)
        for name, content in self.contents.items():
            (place / Path(name).name).write_bytes(content)


class CallService:
    """The service in a pool's worker. Calls and answers stay as bytes while they pass through Dask."""

    def run(self, packed_call: bytes) -> bytes:
        try:
            with blame("a worker"):
                return cloudpickle.dumps(transport.unpack(packed_call)())
        except LatticebenchError as error:
            return pickle.dumps(error)


class WorkerGroup:
    """As many workers as there are threads that call `run` at once. They start when they are needed."""

    def __init__(self, threads: int) -> None:
        self._environment = dict.fromkeys(THREAD_LIMITS, str(threads))
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._closed = False
        self._lock = threading.Lock()

    def run(self, packed_call: bytes) -> bytes:
        """Make a call in an idle worker, and return its pickled answer or error."""
        with self._lock:
            if self._closed:
                return pickle.dumps(BackendError("the run was stopped"))
            if self._idle:
                worker = self._idle.pop()
            else:
                worker = Worker(CallService, self._environment)
                self._all.append(worker)
        reply = worker.call("run", packed_call)
        self._idle.append(worker)
        if reply.death:
            return pickle.dumps(BackendError(f"its worker process died ({reply.cause or reply.death})"))
        return reply.value

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._all:
            worker.close()


@contextmanager
def local_pool(count: int, threads: int) -> Iterator[Pool]:
    """Open a pool of `count` processes on this machine."""
    with ThreadPoolExecutor(count) as waiters, closing(WorkerGroup(threads)) as workers:

        def map_calls(calls: Sequence[Call]) -> Iterator[tuple[int, Any]]:
            numbers = {
                waiters.submit(workers.run, transport.pack(call, "the job")): number
                for number, call in enumerate(calls)
            }
            for future in as_completed(list(numbers)):
                yield numbers.pop(future), pickle.loads(future.result())

        yield Pool(map_calls, count, threads)
