"""Reading tables of numbers from text, as people and their programs save them."""

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError

CHARACTERS_AT_ONCE = 2**22
SPELLINGS = [('"', ""), ("\N{MINUS SIGN}", "-"), ("true", "1"), ("false", "0")]

ERRORS = r"div/0!|n/a|name\?|null!|num!|ref!|value!"  # A spreadsheet's, which begin with # too.
COMMENT = re.compile(rf"#(?!{ERRORS}).*")
MISSING = re.compile(rf"#({ERRORS})|n/?a|null|none")


class Line(NamedTuple):
    number: int
    cells: str
    """The line's values, between commas."""


def is_number(cell: str) -> bool:
    return re.fullmatch(r"(?a)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", cell.strip()) is not None


def normalise(line: str) -> str:
    """Put commas between a line's cells, and turn any decimal commas into points."""
    separator = next((mark for mark in ";\t|" if mark in line.strip()), None)
    if separator:
        line = line.replace(",", ".").replace(separator, ",")
    elif re.fullmatch(r"\s*[01]{9,}\s*", line):  # Bits with nothing between them.
        line = ",".join(line.strip())
    elif "," not in line:
        line = ",".join(line.split())
    return line.strip().rstrip(", ")


def content(path: Path) -> Iterator[Line]:
    """Yield the lines of a file, without comments and empty rows."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise InputError("it is not UTF-8 text, and its name does not end as another known format's")
            line = COMMENT.sub("", unicodedata.normalize("NFKC", line).lower())
            for old, new in SPELLINGS:
                line = line.replace(old, new)
            cells = normalise(line)
            if cells and not line.lstrip().startswith(("%", "//")):
                yield Line(number, cells)


def is_heading(line: str) -> bool:
    """Say whether a line is mostly words, or columns numbered in turn.

    A row with one bad cell is not a heading: it is an error.
    """
    cells = [cell.strip() for cell in line.split(",")]
    numbers = [float(cell) for cell in cells if is_number(cell)]
    if len(numbers) >= 8 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        return True
    missing = [cell for cell in cells if MISSING.fullmatch(cell)]
    return 2 * (len(numbers) + len(missing)) <= len(cells)


def parse(lines: list[Line], first: Line) -> NDArray[Any]:
    """Convert lines to numbers, and name the first that is unlike `first` or holds a bad value."""
    width = first.cells.count(",") + 1
    for number, line in lines:
        count = line.count(",") + 1
        if count != width:
            raise InputError(
                f"line {number} has {count} values and line {first.number} has {width}: is it cut short?"
            )
    try:
        values = np.loadtxt([line for _, line in lines], delimiter=",", comments=None, ndmin=2)
    except ValueError:
        number, cell = next((n, cell) for n, line in lines for cell in line.split(",") if not is_number(cell))
        raise InputError(f"line {number} has {cell.strip()[:30]!r} where a number should be") from None
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise InputError(f"line {lines[finite.argmin()].number} holds NaN or infinity")
    spins = ((values == 0) | (np.abs(values) == 1)).all()
    return values.astype(np.int8) if spins else values


def has_row_numbers(table: NDArray[Any], heading: str | None) -> bool:
    """Say whether the first column only numbers the rows. It does not if a row is a whole square lattice."""
    rows, columns = table.shape
    if columns == 1:
        return False
    if heading is not None and heading.startswith(","):  # pandas leaves its index without a name.
        return True
    counting = rows > 2 and table[0, 0] in (0, 1) and bool((np.diff(table[:, 0]) == 1).all())
    square = columns > 2 and math.isqrt(columns) ** 2 == columns
    return counting and not square


def read_text(path: Path) -> NDArray[Any]:
    """Read a table as [rows, columns], without headings or a column of row numbers."""
    lines = content(path)
    heading = None
    for first in lines:
        if not is_heading(first.cells):
            break
        heading = first.cells
    else:
        if heading is None or not all(map(is_number, heading.split(","))):
            raise InputError("it holds no rows of numbers")
        return np.array([heading.split(",")], np.float64)  # Numbers in turn, and no table below them.
    blocks = [parse([first], first)]
    count = 1 + CHARACTERS_AT_ONCE // len(first.cells)
    while block := list(islice(lines, count)):
        blocks.append(parse(block, first))
    table = np.concatenate(blocks)
    return table[:, 1:] if has_row_numbers(table, heading) else table
