"""A Dask cluster as a pool. Each of its threads drives a process of ours, so jobs share no interpreter."""

import logging
import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from latticebench.errors import BackendError, InputError, describe
from latticebench.execution import transport
from latticebench.execution.pools import Call, Pool, WorkerGroup

CONNECT_SECONDS = 15
LEAST_SLOTS = 4  # Workers from a batch queue may be yet to come.

log = logging.getLogger("latticebench")
groups: dict[str, WorkerGroup] = {}
"""On a Dask worker, this holds the processes of each run."""


def latticebench_job(run: str, threads: int, packed_call: bytes) -> bytes:
    """Make one call on a Dask worker. Dask's dashboard shows tasks under this function's name."""
    return groups.setdefault(run, WorkerGroup(threads)).run(packed_call)


def end_run(run: str) -> None:
    """End a run's processes on a Dask worker."""
    if run in groups:
        groups.pop(run).close()


def connect(address: str) -> Any:
    """Return a Dask client of the scheduler at this address."""
    try:
        from distributed import Client, comm
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install latticebench with the extra `distributed`"
        ) from None
    try:
        comm.resolve_address(address)  # A client that is given a malformed address hangs as it closes.
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error


@contextmanager
def without_tracebacks() -> Iterator[None]:
    """Hide the traceback that Dask logs on losing its scheduler. Each job's error says so in one line."""

    def plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logging.getLogger("distributed.client").addFilter(plain)
    try:
        yield
    finally:
        logging.getLogger("distributed.client").removeFilter(plain)


@contextmanager
def cluster_pool(address: str, threads: int) -> Iterator[Pool]:
    """Open a pool on the Dask scheduler at this address."""
    run = uuid.uuid4().hex

    def map_calls(calls: Sequence[Call]) -> Iterator[tuple[int, Any]]:
        from distributed import as_completed

        futures = {}
        for number, call in enumerate(calls):
            packed = transport.pack(call, "the job")
            future = client.submit(latticebench_job, run, threads, packed, pure=False, priority=-number)
            futures[future] = number
        for future in as_completed(futures, loop=client.loop):
            try:
                answer = pickle.loads(future.result())
            except Exception as error:
                answer = BackendError(f"the cluster could not finish it: {describe(error)}")
            future.release()
            yield futures.pop(future), answer

    with without_tracebacks(), connect(address) as client:
        slots = sum(client.nthreads().values())
        if not slots:
            log.info("The scheduler has no workers yet. Waiting for some.")
        try:
            yield Pool(map_calls, slots or LEAST_SLOTS, threads, remote=True)
        finally:
            with suppress(Exception):
                if client.status == "running":
                    client.run(end_run, run, on_error="ignore")
