"""What the commands print. Markup is off and control characters are replaced, so names stay text."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from latticebench.checks import Check, Status, problems
from latticebench.errors import printable

COLOURS = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold red",
    Status.INCONCLUSIVE: "yellow",
}
PROBLEMS_SHOWN = 20


class Notices(logging.Handler):
    """A log handler that looks up stderr for each message, so that it lands above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def as_text(part: str | Text, one_line: bool = False) -> Text:
    """Replace control characters, and keep any styles."""
    plain = str(part).replace("\n", " ") if one_line else str(part)
    if isinstance(part, str):
        return Text(printable(plain))
    return Text(printable(plain), part.style, spans=part.spans)


def say(*parts: str | Text, end: str = "\n") -> None:
    """Print the parts to stdout, with nothing between them."""
    Console(soft_wrap=True).print(Text.assemble(*map(as_text, parts)), end=end)


def styled(status: Status, label: str | None = None) -> Text:
    """Return a status, or another label, in the colour of that status."""
    return Text(label or status, COLOURS.get(status, "dim"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | Text]], numeric: bool = False) -> None:
    """Print aligned columns. None is cut or folded to fit a terminal, since a cut number is a wrong one."""
    titles = [Text(title, "bold") for title in header]
    lines = [[as_text(cell, one_line=True) for cell in line] for line in [titles, *rows]]
    widths = [max(cell_len(str(cell)) for cell in column) for column in zip(*lines, strict=True)]
    table = Text()
    for line in lines:
        for cell, width in zip(line, widths, strict=True):
            padding = " " * (width - cell_len(str(cell)))
            aligned = (padding, cell) if numeric else (cell, padding)
            table.append_text(Text.assemble(*aligned, "  "))
        table.rstrip()
        table.append("\n")
    say(table)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_problems(checks: Iterable[Check]) -> None:
    """Print the gravest of the checks that did not pass."""
    found = problems(checks)
    for check in found[:PROBLEMS_SHOWN]:
        chance = "" if check.p_value is None else f" (p = {check.p_value:.1g})"
        say(styled(check.status), f": {check.name}: {check.detail}{chance}")
    if len(found) > PROBLEMS_SHOWN:
        say(f"... and {len(found) - PROBLEMS_SHOWN} more, which --json lists.")
