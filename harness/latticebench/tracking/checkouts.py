"""A repository's project, installed as it is at some commit, and a process that runs its benchmarks."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import cloudpickle
from filelock import FileLock

from latticebench.errors import InputError
from latticebench.execution.worker import BLAS_THREADS, Worker
from latticebench.tracking.suite import TIMEOUT

CONFIGURATION = Path("asv.conf.json")
BUILDS = Path(".asv", "builds")
BUILDS_KEPT = 6
ONE_THREAD = dict.fromkeys([*BLAS_THREADS, "OMP_NUM_THREADS"], "1")


def command(*words: str | Path, **environment: str) -> str:
    """Run a program such as git or pip, with these environment variables, and return what it prints."""
    try:
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    except FileNotFoundError:
        raise InputError(f"{words[0]} is not installed") from None
    if done.returncode:
        raise InputError(f"`{' '.join(map(str, words))}` failed: {done.stderr.strip()[-1000:]}")
    return done.stdout.strip()


def tree_of(commit: str) -> str:
    """Return the hash of a commit's files."""
    try:
        return command("git", "rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")
    except InputError:
        raise InputError(
            f"git knows no commit {commit!r} here. A shallow clone may need `git fetch`."
        ) from None


def working_tree() -> str:
    """Return the hash of the files as they are now, committed or not. Git's own index is left alone."""
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        command("git", "read-tree", "HEAD", **index)
        command("git", "add", "--all", **index)
        return command("git", "write-tree", **index)


@dataclass(frozen=True)
class Checkout:
    """A folder with the files of one commit in source/, and their build in site/."""

    folder: Path

    @classmethod
    def of(cls, tree: str) -> Self:
        """Build a git tree without its dependencies, so that two builds differ in their own code alone."""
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
            newest_first = sorted(BUILDS.glob("*/ready"), key=lambda path: -path.stat().st_mtime)
            for stale in newest_first[BUILDS_KEPT:]:
                shutil.rmtree(stale.parent)
        return cls(folder)

    @property
    def suite(self) -> Path | None:
        """The folder of the checkout's asv suite, if it has one."""
        from asv.config import Config

        path = self.folder / "source" / CONFIGURATION
        return path.parent / Config.load(str(path)).benchmark_dir if path.exists() else None


class Reading(NamedTuple):
    """What one run of a benchmark gave. The value is NaN if it was skipped or failed."""

    value: float = math.nan
    error: str = ""


class Runner:
    """A checkout's asv suite, in a worker that has the checkout's build first on its path."""

    def __init__(self, checkout: Checkout) -> None:
        from latticebench.tracking import service  # It needs asv, which is optional.

        cloudpickle.register_pickle_by_value(service)
        self.worker = Worker(
            partial(service.SuiteService, str(checkout.suite)),
            ONE_THREAD,
            timeout=TIMEOUT,
            capture=True,
            checkout=checkout.folder / "site",
        )
        listing = self.worker.call("listing")
        self.error = listing.death
        """Why the suite does not load, if it does not."""
        self.benchmarks: dict[str, dict[str, str]] = listing.value or {}

    def run(self, name: str) -> Reading:
        """Run a benchmark once. If that ends the process, the next run gets a new one."""
        if self.error:
            return Reading(error=self.error)
        reply = self.worker.call("run", self.benchmarks[name]["address"])
        return Reading(error=reply.death) if reply.death else Reading(*reply.value)

    def close(self) -> None:
        self.worker.close()
