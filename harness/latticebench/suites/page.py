"""A suite's report, as one HTML page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from latticebench.checks import Status
from latticebench.results.rendering import Section, render
from latticebench.results.result import section, working_seconds
from latticebench.results.summary import SUMMARY, Summary
from latticebench.suites.record import JOBS, TEMPLATES, SuiteResult

MAX_FIGURE_BYTES = 40_000_000
MAX_JOBS_SHOWN = 300


def suite_page(suite: SuiteResult) -> bytes:
    """Return the page. It shows each job once: from a backend on which it went wrong, if there is one."""
    sections: list[Section] = []
    left_out: list[str] = []
    environments: dict[str, dict[str, Any]] = {}
    figure_bytes = 0
    for name, rows in suite.rows_by_job().items():
        done = [row for row in rows if row.has_result]
        if not done:
            continue
        if len(sections) == MAX_JOBS_SHOWN or figure_bytes > MAX_FIGURE_BYTES:
            left_out.append(name)
            continue
        shown = next((row for row in done if row.status != Status.PASS), done[0])
        sections.append(section(suite.result_of(shown), name))
        figure_bytes += sum(len(figure.png) for figure in sections[-1].figures)
        for row in done:
            if row.backend not in environments:
                environments[row.backend] = suite.result_of(row).environment
    return render(
        TEMPLATES / "suite.html", suite=suite, sections=sections, left_out=left_out, environments=environments
    ).encode()


def with_jobs_ended_since(suite: SuiteResult, folder: Path) -> SuiteResult:
    """Bring an unfinished suite up to date with the jobs that have ended since suite.json was written."""
    rows = []
    for row in suite.jobs:
        path = folder / JOBS / row.folder / SUMMARY
        if path.exists():
            summary = Summary.read(path)
            row = replace(row, status=summary.status, detail="", seconds=working_seconds(summary.timing))
        rows.append(row)
    return replace(suite, jobs=rows, claims=[])
