"""Recording the current commit with asv, under the name of the CPU's model."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from asv.config import Config
from asv.machine import Machine, MachineCollection

from latticebench.errors import InputError
from latticebench.results import provenance
from latticebench.tracking.checkouts import CONFIGURATION, ONE_THREAD, command


def asv(*arguments: str) -> int:
    """Run asv's command line on one thread, and return its exit code."""
    return subprocess.run([sys.executable, "-m", "asv", *arguments], env=os.environ | ONE_THREAD).returncode


def register_machine() -> str:
    """Tell asv of this machine, and return its name. Hosts come and go in CI, so that is its CPU's model."""
    processor = provenance.machine()["processor"]
    words = re.findall(r"[a-z0-9]+", re.sub(r"\((r|tm)\)", "", processor.lower()))
    # A virtual machine may give one name to several generations, which their family and model tell apart.
    info = Path("/proc/cpuinfo")
    if info.exists():
        words += re.findall(r"^(?:cpu family|model)\s*: (\d+)", info.read_text(), re.MULTILINE)[:2]
    name = "-".join(words) or "unknown"
    MachineCollection.save(name, Machine.get_defaults() | {"machine": name, "cpu": processor})
    return name


def run(*arguments: str) -> int:
    """Run the suite on the installed project, with these further arguments of `asv run`."""
    require_editable()
    return asv("run", "--python=same", "--machine", register_machine(), "--show-stderr", *arguments)


def require_editable() -> None:
    """Refuse unless the installed project, which is what asv times, follows the files in this folder."""
    project = Config.load(str(CONFIGURATION)).project
    installed = next(iter(distributions(name=project)), None)
    if installed is None:
        return
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    editable = origin.get("dir_info", {}).get("editable")
    if not editable or Path(url2pathname(urlsplit(origin["url"]).path)).resolve() != Path.cwd():
        raise InputError(
            f"the installed {project} is not the code in this folder. First: pip install --editable ."
        )


def record(pattern: str) -> int:
    """Time the benchmarks that match, and credit them to the current commit, whose files they must be."""
    changed = command("git", "status", "--porcelain", "--untracked-files=no")
    if changed:
        first = changed.splitlines()[0].split(maxsplit=1)[1]
        raise InputError(f"{first} differs from the commit that would be credited. Commit or stash it first.")
    return run("--bench", pattern, "--set-commit-hash", command("git", "rev-parse", "HEAD"))
