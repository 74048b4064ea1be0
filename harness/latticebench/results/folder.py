"""An output folder: one run at a time, and nothing in it is replaced until the new result is whole.

Work in progress lies in .unfinished/REQUEST/: the result being built, and the finished parts of its scan.
"""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from latticebench.errors import InputError
from latticebench.results.result import SUMMARY, read_summary

LOCK = ".lock"
UNFINISHED = ".unfinished"
STAGING = "result"
PARTS = "parts"
REPORT = "report.html"
REPORT_MARK = b'<meta name="generator" content="latticebench">'
ADVICE = "Choose another folder, or pass --overwrite."


def workspace(folder: Path, request: str) -> Path:
    """Return the place for a request's work in progress."""
    return folder / UNFINISHED / request[:16]


def finished(folder: Path, request: str) -> bool:
    """Whether the folder has this request's result."""
    try:
        return read_summary(folder).get("request") == request
    except InputError:
        return False


def refuse_file(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")


def refuse_other_files(folder: Path) -> None:
    other = next(folder.glob("[!.]*"), None)
    if other is not None:
        raise InputError(f"{folder} already holds other files, such as {other.name}. {ADVICE}")


def refuse_other_work(folder: Path, request: str) -> None:
    """Refuse a folder that has the saved parts of another request."""
    owners = {part.parents[1] for part in folder.glob(f"{UNFINISHED}/*/{PARTS}/*")}
    if owners - {workspace(folder, request)}:
        raise InputError(f"{folder} holds a different run, unfinished. {ADVICE}")


def holds(folder: Path, request: str, overwrite: bool) -> bool:
    """Whether the folder has this request's result. Refuses one that has anything else to lose."""
    refuse_file(folder)
    if overwrite:
        return False
    # In this order, the looks are right even while another run of this request moves its files in.
    occupied = any(folder.glob("[!.]*"))
    if finished(workspace(folder, request) / STAGING, request):
        occupied = False
    if (folder / SUMMARY).exists():
        try:
            same = read_summary(folder).get("request") == request
        except InputError as error:
            raise InputError(f"{error}. {ADVICE}") from error
        if not same:
            raise InputError(f"{folder} holds a different run. {ADVICE}")
        return True
    if occupied:
        refuse_other_files(folder)
    refuse_other_work(folder, request)
    return False


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure of the file system into an error that names the folder."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}") from error


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. If one is there, wait or refuse."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / LOCK, timeout=-1 if wait else 0):
            yield
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None


def write(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that whatever happens it is all old or all new."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_report(path: Path) -> bool:
    """Whether a file is a page that latticebench wrote, and so may replace."""
    with suppress(OSError), path.open("rb") as file:
        return REPORT_MARK in file.read(1024)
    return False


def clear(folder: Path, keep: str = "") -> None:
    """Remove everything in a folder but the entry named `keep`."""
    for path in folder.glob("*"):
        if path.name == keep:
            continue
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


@contextmanager
def staged(folder: Path, request: str) -> Iterator[Path]:
    """Give an empty place to build a result, for `publish`. A failure leaves only a scan's parts behind."""
    work = workspace(folder, request)
    (work / STAGING).mkdir(parents=True, exist_ok=True)
    clear(work / STAGING)
    try:
        yield work / STAGING
    except BaseException:
        with suppress(OSError):
            clear(work / STAGING)
        for empty in work / STAGING, work / PARTS, work, work.parent:
            with suppress(OSError):
                empty.rmdir()
        raise


def publish(folder: Path, request: str) -> bool:
    """If this request's staged result is whole, put it in place of the folder's own. Safe to repeat."""
    staging = workspace(folder, request) / STAGING
    if not finished(staging, request):
        return False
    with suppress(InputError):
        stale = [REPORT] if is_report(folder / REPORT) else []
        for name in [*stale, *read_summary(folder)["files"], SUMMARY]:
            (folder / name).unlink(missing_ok=True)
    for name in [*read_summary(staging)["files"], SUMMARY]:
        if (staging / name).exists():
            (staging / name).replace(folder / name)
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    return True


def fill(
    folder: Path, request: str, build: Callable[[Path], None], overwrite: bool, wait: bool = False
) -> None:
    """Have `build` write a request's result in a place of its own, and then move it into the folder.

    With `wait`, this takes its turn after any run that is writing there, and never repeats a finished run of
    the same request, even if told to overwrite.
    """
    with locked(folder, wait):
        # Another run may have finished here since the caller looked.
        if (wait and finished(folder, request)) or holds(folder, request, overwrite):
            return
        if overwrite:
            clear(folder / UNFINISHED, keep=workspace(folder, request).name)
        if not publish(folder, request):  # An interrupted run may have left its result whole.
            with staged(folder, request) as staging:
                build(staging)
            publish(folder, request)
