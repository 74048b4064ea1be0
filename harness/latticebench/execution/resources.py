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
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()


def disk_used(folder: Path) -> int:
    """Leaving out the holes in files, where the system tells of them."""
    return sum(
        min(facts.st_size, 512 * getattr(facts, "st_blocks", facts.st_size))
        for facts in map(Path.stat, folder.rglob("*"))
    )


def require(needs: Needs, out: Path | None) -> None:
    if out is not None:
        existing = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())
        if needs.disk > (free := shutil.disk_usage(existing).free):
            raise InputError(
                f"this job needs about {decimal(needs.disk)} of disk space, and {decimal(free)} is free. "
                "Ask for fewer samples or smaller lattices, or keep no configurations."
            )
    if needs.memory > (free := psutil.virtual_memory().available):
        hint = "" if out else " With out=, configurations go to disk instead."
        raise InputError(
            f"this job needs about {decimal(needs.memory)} of memory, and {decimal(free)} is free. "
            f"Ask for fewer samples, fewer chains or smaller lattices.{hint}"
        )
