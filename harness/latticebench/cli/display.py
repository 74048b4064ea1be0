"""What the commands print. Markup is off and control characters are replaced, so names stay text."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from latticebench.checks import Check, Status, tally
from latticebench.errors import printable
from latticebench.results.tables import excerpt
from latticebench.statistics.metric import with_error

if TYPE_CHECKING:
    from latticebench.results.result import Result

COLOURS = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold red",
    Status.INCONCLUSIVE: "yellow",
}
PROBLEMS_SHOWN = 20


class Notices(logging.Handler):
    """Looks up stderr for each message, so that it lands above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def harmless(part: str | Text, one_line: bool = False) -> Text:
    text = printable(str(part).replace("\n", " ") if one_line else str(part))
    return Text(text) if isinstance(part, str) else Text(text, part.style, spans=part.spans)


def say(*parts: str | Text, end: str = "\n") -> None:
    Console(soft_wrap=True).print(Text.assemble(*map(harmless, parts)), end=end)


def styled(status: Status) -> Text:
    return Text(status, COLOURS.get(status, "dim"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | Text]], numeric: bool = False) -> None:
    """Columns are never cut or folded to fit a terminal, since a cut number is a wrong one."""
    titles = [Text(title, "bold") for title in header]
    lines = [[harmless(cell, one_line=True) for cell in line] for line in [titles, *rows]]
    widths = [max(cell_len(str(cell)) for cell in column) for column in zip(*lines, strict=True)]
    table = Text()
    for line in lines:
        for cell, width in zip(line, widths, strict=True):
            padding = " " * (width - cell_len(str(cell)))
            table.append_text(Text.assemble(*((padding, cell) if numeric else (cell, padding)), "  "))
        table.rstrip()
        table.append("\n")
    say(table)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_listing(listing: dict[str, Any]) -> None:
    print_table(["Task", ""], [[task["name"], task["summary"]] for task in listing["tasks"]])
    print_table(["Suite", ""], [[suite["name"], suite["summary"]] for suite in listing["suites"]])
    rows = []
    for backend in listing["backends"]:
        state = "default" if backend["default"] else "available" if backend["available"] else "unavailable"
        rows.append([backend["name"], state, backend["reason"] or backend["summary"]])
    print_table(["Backend", "", ""], rows)


def print_problems(checks: Iterable[tuple[str, Check]]) -> None:
    gravest = [Status.FAIL, Status.ERROR, Status.INCONCLUSIVE]
    problems = sorted((c for c in checks if c[1].status in gravest), key=lambda c: gravest.index(c[1].status))
    for prefix, check in problems[:PROBLEMS_SHOWN]:
        chance = "" if check.p_value is None else f" (p = {check.p_value:.1g})"
        say(styled(check.status), f": {prefix}{check.name}: {check.detail}{chance}")
    if len(problems) > PROBLEMS_SHOWN:
        say(f"... and {len(problems) - PROBLEMS_SHOWN} more, which --json lists.")


def print_result(result: "Result", headline: dict[str, list[str]]) -> None:
    shown = headline or {name: list(table) for name, table in result.tables.items()}
    for name in shown:
        if name in result.tables:
            header, rows, stride = excerpt(result.tables[name], headline.get(name))
            say(f"One row in {stride} of {name}.csv:\n" * (stride > 1), end="")
            print_table(header, rows, numeric=True)
    for name, metric in result.metrics.items():
        if not any(name in shown[n] and len(table) == 1 for n, table in result.tables.items() if n in shown):
            say(f"{name} = {with_error(*metric)}")
    for note in result.notes:
        say(note)
    print_problems(("", check) for check in result.checks)
    say(f"Checks: {tally(result.checks)}.")
    say(f"Ran {result.task} on {result.backend} with seed {result.seed} in {result.timing['seconds']:.1f} s.")
    say(f"Results in {result.folder}: {', '.join(['result.json', *result.files])}")
