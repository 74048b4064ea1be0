"""A repository's project, installed as it is at some commit, and a process that runs its benchmarks."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock

from latticebench.errors import InputError
from latticebench.tracking.suite import TIMEOUT

CONFIGURATION = Path("asv.conf.json")
BUILDS = Path(".asv", "builds")
BUILDS_KEPT = 6
ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"], "1")


def command(*words: str | Path, **environment: str) -> str:
    try:
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    except FileNotFoundError:
        raise InputError(f"{words[0]} is not installed") from None
    if done.returncode:
        raise InputError(f"`{' '.join(map(str, words))}` failed: {done.stderr.strip()[-1000:]}")
    return done.stdout.strip()


def tree_of(commit: str) -> str:
    try:
        return command("git", "rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")
    except InputError:
        raise InputError(
            f"git knows no commit {commit!r} here. A shallow clone may need `git fetch`."
        ) from None


def working_tree() -> str:
    """The files as they are now, committed or not. The repository's own index is left alone."""
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        command("git", "read-tree", "HEAD", **index)
        command("git", "add", "--all", **index)
        return command("git", "write-tree", **index)


@dataclass(frozen=True)
class Checkout:
    folder: Path

    @classmethod
    def of(cls, tree: str) -> Self:
        """Without its dependencies, so that two checkouts differ in the project's own code alone."""
        BUILDS.mkdir(parents=True, exist_ok=True)
        (BUILDS.parent / ".gitignore").write_text("*\n")
        folder = BUILDS.resolve() / f"{tree[:16]}-{sys.implementation.cache_tag}"
        with FileLock(BUILDS / ".lock"):
            if not (folder / "ready").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                index = {"GIT_INDEX_FILE": str(folder / "index")}
                command("git", "read-tree", tree, **index)
                command("git", "checkout-index", "--all", f"--prefix={folder / 'source'}/", **index)
                if (folder / "source" / CONFIGURATION).exists():
                    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"
                    command(*pip, "--target", folder / "site", folder / "source")
            (folder / "ready").touch()
            for stale in sorted(BUILDS.glob("*/ready"), key=lambda path: -path.stat().st_mtime)[BUILDS_KEPT:]:
                shutil.rmtree(stale.parent)
        return cls(folder)

    @property
    def suite(self) -> Path | None:
        from asv.config import Config

        path = self.folder / "source" / CONFIGURATION
        return path.parent / Config.load(str(path)).benchmark_dir if path.exists() else None


class Answer(NamedTuple):
    value: float = math.nan
    """NaN if it was skipped."""
    error: str = ""


class Runner:
    """A process in which the checkout's build comes first on the path."""

    def __init__(self, checkout: Checkout) -> None:
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        path = os.pathsep.join(filter(None, [str(checkout.folder / "site"), os.environ.get("PYTHONPATH")]))
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("runner.py"), str(checkout.suite)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": path},
        )
        listing = self._read()
        self.error: str = listing.pop("error", "")
        self.benchmarks: dict[str, dict[str, str]] = listing

    def run(self, name: str) -> Answer:
        assert self.process.stdin
        if self.error:
            return Answer(error=self.error)
        print(self.benchmarks[name]["address"], file=self.process.stdin, flush=True)
        return Answer(**self._read())

    def _read(self) -> dict[str, Any]:
        assert self.process.stdout
        timer = threading.Timer(TIMEOUT, self.process.kill)
        timer.start()
        try:
            line = self.process.stdout.readline()
        finally:
            timer.cancel()
        if line:
            return json.loads(line)
        self.errors.seek(0)
        last = self.errors.read().strip().rpartition("\n")[2]
        return {"error": f"its process ended with code {self.process.wait()}: {last}"}

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.errors.close()
