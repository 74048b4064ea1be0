"""Calling code in another process, where it may hang, print or crash without harm.

The process is a fresh interpreter that never imports the caller's `__main__`, so notebooks and scripts
without a main guard work. It ends when its parent does.

The usual libraries each lack part of that. In concurrent.futures and loky one crash breaks every call in
the pool. multiprocessing and Pebble either fork or import `__main__`. execnet discards what is printed, and
its child may outlive the parent by 15 seconds. None says on which line a call hung.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil

from latticebench.conformance import place
from latticebench.execution import child
from latticebench.plugins import watchdog

KEPT_BYTES = 2000
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""The environment variables that limit the threads of dense algebra."""


class Reply(NamedTuple):
    """The outcome of one call."""

    value: Any = None
    printed: str = ""
    """The start of what the call wrote to stdout, if that is captured."""
    death: str = ""
    """How the process ended, if it did so without returning a value."""
    hung: bool = False
    cause: str = ""
    """The signal or exit code alone."""


def tail(path: Path, size: int) -> str:
    """Return the last `size` bytes of a file as text, or nothing if there is no such file."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace")
    return ""


class Process:
    """One run of the script `child`, with a temporary folder for its stack and for what it prints."""

    def __init__(self, environment: Mapping[str, str], timeout: float | None, capture: bool) -> None:
        self.timeout = timeout
        self.ready = False
        self.files = ExitStack()
        self.folder = Path(self.files.enter_context(tempfile.TemporaryDirectory(prefix="latticebench-")))
        self.stdout = self.files.enter_context((self.folder / "stdout").open("w+b")) if capture else None
        stderr = self.files.enter_context((self.folder / "stderr").open("wb")) if capture else None
        # The watchdog may be late, by its interval, in saying that a kernel has returned.
        seconds = timeout + watchdog.INTERVAL if timeout else 0
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-u", child.__file__, self.folder, str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment,
            start_new_session=True,  # So it misses Ctrl-C, which is the parent's to handle.
        )

    def exchange(self, messages: list[bytes]) -> Reply:
        """Send these messages, and wait for the reply to the last."""
        assert self.popen.stdin is not None
        assert self.popen.stdout is not None
        try:
            if not self.ready:
                self.ready = any(line.endswith(child.READY) for line in self.popen.stdout)
            for message in messages:
                pickle.dump(message, self.popen.stdin)
            self.popen.stdin.flush()
            answer = pickle.load(self.popen.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return self._explain_death(self.popen.wait())
        return Reply(pickle.loads(answer), self._printed())

    def kill(self) -> None:
        """Kill the process, and all that it started."""
        if self.popen.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for descendant in psutil.Process(self.popen.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        descendant.kill()
            self.popen.kill()

    def clean_up(self) -> None:
        """Close the pipes and remove the folder of a process that has ended."""
        with self.files, suppress(OSError), self.popen:
            self.popen.wait()

    def _printed(self) -> str:
        """Return the start of what has been printed since the last reply."""
        if self.stdout is None:
            return ""
        text = self.stdout.read(KEPT_BYTES)
        self.stdout.seek(0, os.SEEK_END)
        return text.decode(errors="replace")

    def _explain_death(self, code: int) -> Reply:
        stack = tail(self.folder / "stack", 2**20)
        # The threads are listed newest first, and each from its innermost call.
        main_thread = stack.rpartition("most recent call first")[2]
        where = place(reversed(re.findall(r'File "(.*)", line (\d+) in (.*)', main_thread)))
        hung = stack.startswith("Timeout")
        cause = str(signal.strsignal(-code)) if code < 0 else f"exit code {code}"
        if hung:
            death = f"it hung{where}: no call returned within the timeout of {self.timeout:g} s"
        elif code < 0:
            death = f"its process crashed ({cause}){where}"
        else:
            death = f"its process exited with code {code}{where}"
        last_words = tail(self.folder / "stderr", KEPT_BYTES).strip().rpartition("\n")[2]
        if last_words and not hung:
            death += f", after: {last_words}"
        return Reply(None, self._printed(), death, hung, cause)


class Worker:
    """A process that holds one object, its service, and calls that object's methods one at a time.

    The process starts at the first call, and makes its service with `make_service()`. If it dies, which an
    uncaught exception also makes it do, that call's reply says how, and the next call starts another.

    With a `timeout`, a call has hung once no kernel has returned for so many seconds. Without `capture`,
    all that the process prints goes to our stderr. A `checkout` is a folder of packages that take the place
    of the installed ones. The service must then need nothing of latticebench, and the timeout is for a
    whole call.
    """

    def __init__(
        self,
        make_service: Callable[[], object],
        environment: Mapping[str, str],
        *,
        timeout: float | None = None,
        capture: bool = False,
        checkout: Path | None = None,
    ) -> None:
        if checkout is None:
            path = [str(Path(entry).absolute()) for entry in sys.path]
        else:
            path = [str(checkout), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._environment = {**os.environ, **environment, "PYTHONPATH": os.pathsep.join(path)}
        share_timer = watchdog.connect if timeout and checkout is None else None
        self._introduction = cloudpickle.dumps((make_service, share_timer))
        self._timeout = timeout
        self._capture = capture
        self._process: Process | None = None
        self._closed = False
        self._starting = threading.Lock()
        self._calling = threading.Lock()

    def call(self, method: str, *arguments: object) -> Reply:
        """Call a method of the service, and wait for it to return or for the process to die."""
        messages = [cloudpickle.dumps((method, arguments))]
        with self._calling:
            with self._starting:
                if self._closed:
                    return Reply(death="it was stopped")
                if self._process is None:
                    self._process = Process(self._environment, self._timeout, self._capture)
                    messages.insert(0, self._introduction)
            reply = self._process.exchange(messages)
            if reply.death:
                self._forget_process()
            return reply

    def close(self) -> None:
        """End the process for good. Any thread may do this, even during a call."""
        with self._starting:
            self._closed = True
            process = self._process
        if process is not None:
            process.kill()
        with self._calling:
            self._forget_process()

    def _forget_process(self) -> None:
        if self._process is not None:
            self._process.clean_up()
            self._process = None
