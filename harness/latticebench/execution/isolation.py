"""Calling a function in another process, which may raise, hang, print or crash without harm.

The process is a fresh interpreter that never imports the caller's `__main__`, so notebooks and scripts
without a main guard work. Replies come through files, which nothing that a plugin prints can corrupt.
"""

import ctypes
import faulthandler
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from latticebench.conformance import place
from latticebench.plugins.watchdog import WATCHDOG

KEPT_BYTES = 2000


class Reply(NamedTuple):
    value: Any
    printed: str
    """The start of what the call wrote to stdout."""
    death: str = ""
    """How the process ended, if it did so without a value."""
    hung: bool = False


class Worker:
    """A process that makes one call at a time, and ends if no kernel returns for `timeout` seconds."""

    def __init__(self, timeout: float, blas_threads: int) -> None:
        self.timeout, self._temporary = timeout, tempfile.TemporaryDirectory(prefix="latticebench-")
        self.folder, self._read = Path(self._temporary.name), 0
        limits = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(blas_threads))
        with (self.folder / "stdout").open("wb") as stdout, (self.folder / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", __name__, self.folder, str(timeout)],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                bufsize=0,
                env=os.environ | limits | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )

    def start(self, call: Callable[[], object]) -> None:
        assert self.process.stdin
        (self.folder / "call").write_bytes(pickle.dumps(call))
        with suppress(BrokenPipeError):  # `reply` will say why.
            self.process.stdin.write(b"\n")

    def reply(self) -> Reply | None:
        """None while the call is still running."""
        code, path = self.process.poll(), self.folder / "reply"
        if path.exists():
            value = pickle.loads(path.read_bytes())
            path.unlink()
            return Reply(value, self._printed())
        if code is None:
            return None
        stack = self._tail("stack", 2**20)
        # The threads are listed newest first, and each from its innermost call.
        frames = re.findall(r'File "(.*)", line (\d+) in (.*)', stack.rpartition("most recent call first")[2])
        where = place(reversed(frames))
        if stack.startswith("Timeout"):
            death = f"it hung{where}: no call returned within the timeout of {self.timeout:g} s"
            return Reply(None, self._printed(), death, hung=True)
        how = f"exited with code {code}" if code >= 0 else f"crashed ({signal.strsignal(-code)})"
        last = self._tail("stderr", KEPT_BYTES).strip().rpartition("\n")[2]
        return Reply(None, self._printed(), f"its process {how}{where}" + f", after: {last}" * bool(last))

    def close(self) -> None:
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            self.process.kill()
        self.process.communicate()
        self._temporary.cleanup()

    def _printed(self) -> str:
        with (self.folder / "stdout").open("rb") as file:
            file.seek(self._read)
            text, self._read = file.read(KEPT_BYTES), file.seek(0, os.SEEK_END)
        return text.decode(errors="replace")

    def _tail(self, name: str, size: int) -> str:
        with (self.folder / name).open("a+b") as file:
            file.seek(max(0, file.tell() - size))
            return file.read().decode(errors="replace")


def serve(folder: Path, timeout: float) -> None:
    """Make a call for each line on stdin, which closes when the parent ends."""
    requests = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with (folder / "stack").open("w") as stack:
        faulthandler.enable(stack, all_threads=False)
        WATCHDOG.report, WATCHDOG.seconds = stack, timeout
        for _ in requests:
            WATCHDOG.wind()
            value = pickle.loads((folder / "call").read_bytes())()
            WATCHDOG.rest()
            ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)  # What C code printed.
            (folder / "partial").write_bytes(pickle.dumps(value))
            (folder / "partial").replace(folder / "reply")


if __name__ == "__main__":
    serve(Path(sys.argv[1]), float(sys.argv[2]))
