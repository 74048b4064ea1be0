"""A Dask cluster as a pool. Each of its threads drives a process of ours, so jobs share no interpreter."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from latticebench.errors import BackendError, InputError, describe
from latticebench.execution.spread import Call, Pool
from latticebench.execution.worker import Crew, message, opened

CONNECT_SECONDS = 15
LEAST_SLOTS = 4  # Workers from a batch queue may be yet to come.

log = logging.getLogger("latticebench")
crews: dict[str, Crew] = {}
"""On a Dask worker, the processes of each run."""


def latticebench_job(run: str, threads: int, question: bytes) -> bytes:
    return crews.setdefault(run, Crew(threads)).ask(question)


def dismiss(run: str) -> None:
    if crew := crews.pop(run, None):
        crew.dismiss()


def connect(address: str) -> Any:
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
    """Dask logs one when it loses its scheduler, which each job's error reports in a line."""

    def plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logging.getLogger("distributed.client").addFilter(plain)
    try:
        yield
    finally:
        logging.getLogger("distributed.client").removeFilter(plain)


@contextmanager
def cluster(address: str, threads: int) -> Iterator[Pool]:
    run = uuid.uuid4().hex

    def submit(calls: Sequence[Call]) -> Iterator[tuple[int, Any]]:
        from distributed import as_completed

        futures = {
            client.submit(latticebench_job, run, threads, message(call), pure=False, priority=-n): n
            for n, call in enumerate(calls)
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                answer = opened(future.result())
            except Exception as error:
                answer = BackendError(f"the cluster could not finish it: {describe(error)}")
            future.release()
            yield futures.pop(future), answer

    with without_tracebacks(), connect(address) as client:
        if not (slots := sum(client.nthreads().values())):
            log.info("The scheduler has no workers yet. Waiting for some.")
        try:
            yield Pool(submit, slots or LEAST_SLOTS, threads, remote=True)
        finally:
            with suppress(Exception):
                if client.status == "running":
                    client.run(dismiss, run, on_error="ignore")
