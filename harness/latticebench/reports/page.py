"""Filling the templates. Everything that goes in is escaped, and the page may load nothing."""

import base64
import io
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from latticebench.checks import EXIT_CODES, Check, Status, tally
from latticebench.errors import InputError, blame, printable
from latticebench.results import folder as folders
from latticebench.results.result import SUMMARY, Result, load, read_summary, working_seconds
from latticebench.results.tables import ROWS_SHOWN, excerpt
from latticebench.statistics.metric import with_error
from latticebench.suites import record
from latticebench.suites.record import JobRow, SuiteResult, load_suite

FIGURE_BYTES = 40_000_000
CHECKS_SHOWN = 200
JOBS_SHOWN = 300
PAGE_ROWS = 500
NOTEBOOK_ROWS = 15


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("latticebench.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"tally": tally, "metric": lambda metric: with_error(*metric), "plain": plain}
    return environment


def plain(value: Any) -> str:
    if isinstance(value, dict):
        texts = {name: (plain(item), isinstance(item, dict)) for name, item in value.items()}
        return "; ".join(
            name + f" ({text})" * bool(text) if nested else f"{name}: {text}"
            for name, (text, nested) in texts.items()
        )
    return ", ".join(map(plain, value)) if isinstance(value, list) else str(value)


def pictures(result: Result) -> Iterator[tuple[str, bytes]]:
    if result.folder is not None:
        for name in result.files:
            if name.endswith(".png"):
                yield name[:-4], (result.folder / name).read_bytes()
        return
    with blame(f"task {result.task!r}"):
        for name, figure in result.figures().items():
            figure.savefig(buffer := io.BytesIO(), format="png")
            yield name, buffer.getvalue()


def gravest_first(checks: list[Check]) -> list[Check]:
    rank = {status: n for n, status in enumerate(EXIT_CODES)}
    return sorted(checks, key=lambda check: rank.get(check.status, len(rank)))


@dataclass
class Section:
    """What the page shows of one result. It keeps none of the result's arrays."""

    name: str
    result: Result
    figures: list[tuple[str, str, str]]
    """Each one's name, caption and PNG in base 64."""
    tables: list[tuple[str, list[str], list[tuple[str, ...]], int]]
    checks: list[Check]

    @classmethod
    def of(cls, name: str, result: Result, rows: int = ROWS_SHOWN) -> "Section":
        figures = [
            (title, result.captions.get(title, ""), base64.b64encode(png).decode())
            for title, png in pictures(result)
        ]
        shown = [name for name in result.headline if name in result.tables] or list(result.tables)
        tables = [(name, *excerpt(result.tables[name], result.headline.get(name), rows)) for name in shown]
        light = replace(result, tables={}, arrays={}, ensemble=None)
        return cls(name, light, figures, tables, gravest_first(result.checks)[:CHECKS_SHOWN])


def result_page(result: Result) -> bytes:
    return (
        templates()
        .get_template("result.html")
        .render(section=Section.of(result.task, result, PAGE_ROWS))
        .encode()
    )


def by_job(found: SuiteResult) -> dict[str, list[JobRow]]:
    groups: dict[str, list[JobRow]] = {}
    for row in found.jobs:
        groups.setdefault(row.job, []).append(row)
    return groups


def suite_page(found: SuiteResult) -> bytes:
    """Each job is shown once: from a backend on which it went wrong, if there is one."""
    groups, room, left_out = by_job(found), FIGURE_BYTES, []
    sections: list[Section] = []
    environments: dict[str, dict[str, Any]] = {}
    for name, rows in groups.items():
        if not (done := [row for row in rows if row.seconds is not None]):
            continue
        if len(sections) == JOBS_SHOWN or room < 0:
            left_out.append(name)
            continue
        result = found.result_of(min(done, key=lambda row: row.status == Status.PASS))
        sections.append(Section.of(name, result))
        room -= sum(len(png) for *_, png in sections[-1].figures)
        for row in done:
            if row.backend not in environments:
                environments[row.backend] = found.result_of(row).environment
    page = templates().get_template("suite.html")
    return page.render(
        **suite_facts(found), sections=sections, left_out=left_out, environments=environments
    ).encode()


def suite_facts(found: SuiteResult) -> dict[str, Any]:
    kinds: dict[str, list[Any]] = {
        "Jobs": found.jobs,
        "Claims": found.claims,
        "Comparisons": found.agreements,
    }
    return {
        "suite": found,
        "groups": by_job(found),
        "several": len({row.backend for row in found.jobs}) > 1,
        "agreements": {(row.job, row.backend): row for row in found.agreements},
        "counts": {title: Counter(row.status for row in rows) for title, rows in kinds.items() if rows},
        "problems": [c for c in gravest_first(found.checks) if c.status in EXIT_CODES.keys() - {Status.PASS}],
    }


def notebook_result(result: Result) -> str:
    section = Section.of(result.task, result, rows=NOTEBOOK_ROWS)
    return templates().get_template("notebook.html").render(section=section)


def notebook_suite(found: SuiteResult) -> str:
    return templates().get_template("notebook.html").render(**suite_facts(found))


def so_far(found: SuiteResult, place: Path) -> SuiteResult:
    """An unfinished suite, with the jobs that have ended since its list was written."""
    rows = []
    for row in found.jobs:
        if (place / record.JOBS / row.folder / SUMMARY).exists():
            summary = read_summary(place / record.JOBS / row.folder)
            row = replace(
                row, status=Status(summary["status"]), detail="", seconds=working_seconds(summary["timing"])
            )
        rows.append(row)
    return replace(found, jobs=rows, claims=[])


def report(
    folder: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None, overwrite: bool = False
) -> Path:
    """Write the page for the folder of a run or a suite, by default into that folder. Returns its path."""
    place = Path(folder)
    place = place.parent if place.name in (SUMMARY, record.SUMMARY) else place
    target = place / folders.REPORT if out is None else Path(out)
    target = target / folders.REPORT if target.is_dir() else target
    if target.exists() and not (overwrite or folders.is_report(target)):
        raise InputError(f"{target} exists, and is not a report. Choose another file, or pass --overwrite.")
    summaries = [path for name in (SUMMARY, record.SUMMARY) if (path := place / name).exists()]
    if summaries and max(summaries, key=lambda path: path.stat().st_mtime).name == record.SUMMARY:
        found = load_suite(place)
        page = suite_page(found if found.finished else so_far(found, place))
    elif summaries:
        page = result_page(load(place))
    elif (place / folders.UNFINISHED).exists():
        raise InputError(f"the run in {place} has not finished. The command that began it resumes it.")
    elif not place.is_dir():
        raise InputError(f"there is no folder {place}")
    else:
        inner = next((path for name in (record.SUMMARY, SUMMARY) for path in place.glob(f"*/{name}")), None)
        hint = f" Name a folder inside it, such as {inner.parent}." if inner else ""
        raise InputError(f"{place} holds no {SUMMARY} or {record.SUMMARY}.{hint}")
    with folders.writing(target):
        folders.write(target, page)
    return target
