"""An output folder: one run at a time, and nothing in it is replaced until the new result is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from latticebench.errors import InputError
from latticebench.result import SUMMARY, read_summary

LOCK = ".lock"
STAGING = ".unfinished"


def holds(folder: Path, request: str, overwrite: bool) -> bool:
    """Whether the folder has this request's result. Refuses one that has anything else to lose."""
    if not folder.exists():
        return False
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if overwrite:
        return False
    advice = "Choose another folder, or pass --overwrite."
    if (folder / SUMMARY).exists():
        try:
            same = read_summary(folder).get("request") == request
        except InputError as error:
            raise InputError(f"{error}. {advice}") from error
        if not same:
            raise InputError(f"{folder} holds a different run. {advice}")
        return True
    with suppress(InputError):
        if read_summary(folder / STAGING).get("request") == request:
            return False  # The same request was cut off while it moved its files in.
    if other := next((path for path in folder.iterdir() if not path.name.startswith(".")), None):
        raise InputError(f"{folder} already holds other files, such as {other.name}. {advice}")
    return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / LOCK, timeout=0):
            yield
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to build a result, which then takes the place of the folder's own."""
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    with suppress(InputError):
        for name in [SUMMARY, *read_summary(folder)["files"]]:
            (folder / name).unlink(missing_ok=True)
    for name in [*read_summary(staging)["files"], SUMMARY]:
        (staging / name).replace(folder / name)
    staging.rmdir()
