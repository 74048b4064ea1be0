"""Keeping names from users and plugins as text, in a terminal and in a spreadsheet."""

import re
from typing import Any

# Control characters but for the newline, those that reorder text, and halves of surrogate pairs.
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
FORMULA = re.compile(r"['\t\r\n]|\s*[-=+@]")


def printable(text: str) -> str:
    """The same length, with nothing that a terminal would obey."""
    return CONTROLS.sub(lambda match: " " if match[0] == "\t" else "?", text)


def quoted(cell: Any) -> Any:
    """With an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unquoted(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell
