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
    return subprocess.run([sys.executable, "-m", "asv", *arguments], env=os.environ | ONE_THREAD).returncode


def machine() -> str:
    """Hosts come and go in CI, but those with one model of CPU can share a history."""
    processor = provenance.machine()["processor"]
    # A virtual machine may give one name to several generations, which these numbers tell apart.
    info = Path("/proc/cpuinfo")
    numbers = re.findall(r"^(?:cpu family|model)\s*: (\d+)", info.read_text() if info.exists() else "", re.M)[
        :2
    ]
    name = (
        "-".join(re.findall(r"[a-z0-9]+", re.sub(r"\((r|tm)\)", "", processor.lower())) + numbers)
        or "unknown"
    )
    MachineCollection.save(name, Machine.get_defaults() | {"machine": name, "cpu": processor})
    return name


def run(*arguments: str) -> int:
    require_editable()
    return asv("run", "--python=same", "--machine", machine(), "--show-stderr", *arguments)


def require_editable() -> None:
    """asv times what is installed, which follows the files here only if it is editable."""
    project = Config.load(str(CONFIGURATION)).project
    for installed in distributions(name=project):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        here = origin.get("url") and Path(url2pathname(urlsplit(origin["url"]).path)).resolve() == Path.cwd()
        if not (here and origin.get("dir_info", {}).get("editable")):
            raise InputError(
                f"the installed {project} is not the code in this folder. First: pip install --editable ."
            )
        return


def record(pattern: str) -> int:
    """asv times what is installed, so the files must be the commit's."""
    if changed := command("git", "status", "--porcelain", "--untracked-files=no"):
        first = changed.splitlines()[0].split(maxsplit=1)[1]
        raise InputError(f"{first} differs from the commit that would be credited. Commit or stash it first.")
    return run("--bench", pattern, "--set-commit-hash", command("git", "rev-parse", "HEAD"))
