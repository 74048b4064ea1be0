"""What a result records of the machine and the software that made it."""

import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from latticebench.errors import blame
from latticebench.plugins.records import Backend
from latticebench.sampling import stream


@cache
def versions() -> dict[str, Any]:
    """Return the versions of latticebench and of its random stream."""
    return {"latticebench": version("latticebench"), "stream": stream.VERSION}


@cache
def machine() -> dict[str, str]:
    """Describe Python, the numerical libraries, the operating system and the processor."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "python": platform.python_version(),
        "numpy": version("numpy"),
        "scipy": version("scipy"),
        "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
        "processor": next(names, None) or platform.processor(),
    }


def environment(backends: Iterable[Backend], threads: int) -> dict[str, Any]:
    """Return the `environment` of a result that these backends made just now."""
    details = {}
    for backend in backends:
        with blame(f"backend {backend.name!r}"):
            facts = {"version": backend.version, **backend.environment()}
            details[backend.name] = {name: str(fact) for name, fact in facts.items() if fact}
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return {**versions(), **machine(), "threads": threads, "backends": details, "date": now}
