"""What a result records of the machine and the software that made it."""

import hashlib
import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

from latticebench import stream
from latticebench.errors import blame
from latticebench.extension import Backend
from latticebench.plugins import registry


@cache
def versions() -> dict[str, Any]:
    return {"latticebench": version("latticebench"), "stream": stream.VERSION}


@cache
def distributions() -> dict[str, str]:
    """For each installed plugin's top-level package, the version of its distribution."""
    points = entry_points(group="latticebench")
    return {point.module.partition(".")[0]: point.dist.version for point in points if point.dist}


def plugin_versions(code: Iterable[Any]) -> list[str]:
    """What marks a change in these classes, kernels or "module:attribute" names.

    That is their distributions' versions and, if any has none, the contents of the plugin files.
    """
    modules = [item if isinstance(item, str) else str(getattr(item, "__module__", "")) for item in code]
    # A plugin's kernel may be an instance of one of the core's adapters.
    packages = {module.replace(":", ".").partition(".")[0] for module in modules}
    known = packages & distributions().keys() - {"latticebench"}
    files = registry().files if packages != known else []
    digests = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)
    return [*(f"{package} {distributions()[package]}" for package in sorted(known)), *digests]


@cache
def machine() -> dict[str, str]:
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
    details = {}
    for backend in backends:
        with blame(f"backend {backend.name!r}"):
            facts = {"version": backend.version, **backend.environment()}
            details[backend.name] = {name: str(fact) for name, fact in facts.items() if fact}
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return {**versions(), **machine(), "threads": threads, "backends": details, "date": now}
