"""Writing the report of an output folder."""

import os
from pathlib import Path

from latticebench.errors import InputError
from latticebench.results import folder as folders
from latticebench.results.rendering import TEMPLATES, render
from latticebench.results.result import Result, load, section
from latticebench.results.summary import SUMMARY as RUN_SUMMARY
from latticebench.suites.page import suite_page, with_jobs_ended_since
from latticebench.suites.record import SUMMARY as SUITE_SUMMARY
from latticebench.suites.record import load_suite

PAGE_ROWS = 500


def result_page(result: Result) -> bytes:
    return render(TEMPLATES / "result.html", section=section(result, result.task, PAGE_ROWS)).encode()


def why_no_page(folder: Path) -> str:
    """Say what is wrong with a folder that holds neither a run's summary nor a suite's."""
    if (folder / folders.UNFINISHED).exists():
        return f"the run in {folder} has not finished. The command that began it resumes it."
    if not folder.is_dir():
        return f"there is no folder {folder}"
    message = f"{folder} holds no {RUN_SUMMARY} or {SUITE_SUMMARY}."
    inner = [*folder.glob(f"*/{SUITE_SUMMARY}"), *folder.glob(f"*/{RUN_SUMMARY}")]
    if inner:
        message += f" Name a folder inside it, such as {inner[0].parent}."
    return message


def page_of(folder: Path) -> bytes:
    """Return the page of the run or the suite in a folder. If it holds both, the newer counts."""
    summaries = [folder / name for name in (RUN_SUMMARY, SUITE_SUMMARY) if (folder / name).exists()]
    if not summaries:
        raise InputError(why_no_page(folder))
    newest = max(summaries, key=lambda path: path.stat().st_mtime)
    if newest.name == RUN_SUMMARY:
        return result_page(load(folder))
    suite = load_suite(folder)
    if not suite.finished:
        suite = with_jobs_ended_since(suite, folder)
    return suite_page(suite)


def report(
    folder: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None, overwrite: bool = False
) -> Path:
    """Write the page for the folder of a run or a suite, by default into that folder. Return its path."""
    folder = Path(folder)
    if folder.name in (RUN_SUMMARY, SUITE_SUMMARY):
        folder = folder.parent
    target = folder / folders.REPORT if out is None else Path(out)
    if target.is_dir():
        target /= folders.REPORT
    if target.exists() and not (overwrite or folders.is_report(target)):
        raise InputError(f"{target} exists, and is not a report. Choose another file, or pass --overwrite.")
    page = page_of(folder)
    with folders.writing(target):
        folders.write(target, page)
    return target
