"""Worker processes. Each takes one call at a time, and ends the moment that its parent does.

They are fresh interpreters, which unlike those of multiprocessing never import the user's script.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle

from latticebench.errors import BackendError, InputError, LatticebenchError, blame, describe
from latticebench.plugins.registry import registry

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
START = "import sys; sys.path[:] = sys.argv[1:]; from latticebench.execution.worker import serve; serve()"


def message(call: Callable[[], Any]) -> bytes:
    try:
        return pickle.dumps((registry().files, cloudpickle.dumps(call)))
    except Exception as error:
        raise InputError(f"the job cannot be sent to a worker: {describe(error)}") from error


def opened(reply: bytes) -> Any:
    return pickle.loads(reply)


class Crew:
    """Processes that start when they are needed. Any thread may ask."""

    def __init__(self, threads: int) -> None:
        self.environment = os.environ | dict.fromkeys(THREAD_LIMITS, str(threads))
        self.all: list[subprocess.Popen[bytes]] = []
        self.idle: list[subprocess.Popen[bytes]] = []
        self.guard, self.dismissed = threading.Lock(), False

    def ask(self, question: bytes) -> bytes:
        """A process that dies takes only its own call with it."""
        with self.guard:
            if self.dismissed:
                return pickle.dumps(BackendError("the run was stopped"))
            process = self.idle.pop() if self.idle else self._start()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(question, process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            code = process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            return pickle.dumps(BackendError(f"its worker process died ({cause})"))
        self.idle.append(process)
        return reply

    def _start(self) -> "subprocess.Popen[bytes]":
        # In a session of its own it misses Ctrl-C, which is the parent's to handle.
        process = subprocess.Popen(
            [sys.executable, "-c", START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.environment,
            start_new_session=True,
        )
        self.all.append(process)
        return process

    def dismiss(self) -> None:
        with self.guard:
            self.dismissed = True
        for process in self.all:
            with suppress(OSError), process:
                process.kill()


def answer(question: bytes) -> bytes:
    try:
        with blame("a worker"):
            files, call = pickle.loads(question)
            for path in files:
                registry().add_file(path)
            return cloudpickle.dumps(pickle.loads(call)())
    except LatticebenchError as error:
        return pickle.dumps(error)


def serve() -> None:
    questions, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a plugin prints must not pass for a reply.
    sys.stdout = sys.stderr
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(questions))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            pickle.dump(answer(waiting.get()), replies)
            replies.flush()
    finally:
        os._exit(1)
