"""Threads, memory and disk. A job that cannot fit is refused before it starts."""

import shutil
from functools import cache
from pathlib import Path

import psutil
from rich.filesize import decimal
from threadpoolctl import ThreadpoolController

from latticebench.errors import InputError
from latticebench.experiment import Needs


@cache
def blas() -> ThreadpoolController:
    """Return the means to limit the threads of dense algebra."""
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()


def disk_used(folder: Path) -> int:
    """Return the bytes in a folder's files. It is 0 if there is no folder, or another run is clearing it."""
    try:
        return sum(path.stat().st_size for path in folder.rglob("*"))
    except OSError:
        return 0


def disk_free(folder: Path) -> int:
    """Return the free bytes where a folder is, or where it would be made."""
    whole = folder.resolve()
    existing = next(place for place in (whole, *whole.parents) if place.exists())
    return shutil.disk_usage(existing).free


def require(needs: Needs, out: Path | None) -> None:
    """Refuse a job that needs more memory than is free, or more disk space than `out` has."""
    if out is not None and needs.disk > disk_free(out):
        raise InputError(
            f"this job needs about {decimal(needs.disk)} of disk space, "
            f"and {decimal(disk_free(out))} is free. "
            "Ask for fewer samples or smaller lattices, or keep no configurations."
        )
    free = psutil.virtual_memory().available
    if needs.memory > free:
        hint = "" if out else " With out=, configurations go to disk instead."
        raise InputError(
            f"this job needs about {decimal(needs.memory)} of memory, and {decimal(free)} is free. "
            f"Ask for fewer samples, fewer chains or smaller lattices.{hint}"
        )
