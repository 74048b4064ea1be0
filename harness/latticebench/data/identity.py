"""Telling one input from another, so that a finished run is reused only for the same data."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from latticebench.data.files import ArrayFile, reading
from latticebench.results.ensemble import Ensemble


def path_of(item: Any) -> Path | None:
    """Return the file that an input is read from, or None if it is in memory."""
    if isinstance(item, Ensemble):
        return item.source if isinstance(item.source, Path) else None
    return ArrayFile.of(item).path if isinstance(item, str | os.PathLike) else None


def fingerprint(inputs: Iterable[Any]) -> str:
    """Return a digest of the contents of files, ensembles and arrays."""
    digest = hashlib.sha256()
    for item in inputs:
        path = path_of(item)
        if path is not None:
            with reading(path), path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
            continue
        arrays = [item]
        if isinstance(item, Ensemble) and not isinstance(item.source, Path):
            digest.update(repr(item.attributes).encode())
            arrays = [array for point in item.source for array in point.values()]
        with reading("the array"):
            for array in map(np.ascontiguousarray, arrays):
                digest.update(f"{array.dtype} {array.shape}".encode())
                digest.update(array.data)
    return digest.hexdigest()
