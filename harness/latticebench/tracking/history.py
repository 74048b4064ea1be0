"""Recording the current commit with asv, under the name of the CPU's model."""

import os
import re
import subprocess
import sys

from asv.machine import Machine, MachineCollection

from latticebench import provenance
from latticebench.errors import InputError
from latticebench.tracking.checkouts import ONE_THREAD, command


def asv(*arguments: str) -> int:
    return subprocess.run([sys.executable, "-m", "asv", *arguments], env=os.environ | ONE_THREAD).returncode


def machine() -> str:
    """Hosts come and go in CI, but those with one model of CPU can share a history."""
    processor = provenance.machine()["processor"]
    name = re.sub(r"[^a-z0-9]+", "-", re.sub(r"\((r|tm)\)", "", processor.lower())).strip("-") or "unknown"
    MachineCollection.save(name, Machine.get_defaults() | {"machine": name, "cpu": processor})
    return name


def run(*arguments: str) -> int:
    return asv("run", "--python=same", "--machine", machine(), "--show-stderr", *arguments)


def record(pattern: str) -> int:
    """asv times what is installed, so the files must be the commit's."""
    if changed := command("git", "status", "--porcelain", "--untracked-files=no"):
        first = changed.splitlines()[0].split(maxsplit=1)[1]
        raise InputError(f"{first} differs from the commit that would be credited. Commit or stash it first.")
    return run("--bench", pattern, "--set-commit-hash", command("git", "rev-parse", "HEAD"))
