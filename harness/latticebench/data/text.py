"""Tables of numbers, as people and their programs save them."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError

CHARACTERS_AT_ONCE = 2**22
SPELLINGS = [('"', ""), ("\N{MINUS SIGN}", "-"), ("true", "1"), ("false", "0")]

ERRORS = r"div/0!|n/a|name\?|null!|num!|ref!|value!"  # A spreadsheet's, which begin with # too.
COMMENT = re.compile(rf"#(?!{ERRORS}).*")
MISSING = re.compile(rf"#({ERRORS})|n/?a|null|none")

Line = tuple[int, str]


def is_number(cell: str) -> bool:
    return re.fullmatch(r"(?a)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", cell.strip()) is not None


def normalise(line: str) -> str:
    """The line's cells, between commas, with any decimal commas made points."""
    if separator := next((mark for mark in ";\t|" if mark in line.strip()), None):
        line = line.replace(",", ".").replace(separator, ",")
    elif re.fullmatch(r"\s*[01]{9,}\s*", line):
        line = ",".join(line.strip())
    elif "," not in line:
        line = ",".join(line.split())
    return line.strip().rstrip(", ")


def content(path: Path) -> Iterator[Line]:
    """Each line's number and cells, without comments and empty rows."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise InputError("it is not UTF-8 text, and its name does not end as another known format's")
            line = COMMENT.sub("", unicodedata.normalize("NFKC", line).lower())
            for old, new in SPELLINGS:
                line = line.replace(old, new)
            if not line.lstrip().startswith(("%", "//")) and (cells := normalise(line)):
                yield number, cells


def is_heading(line: str) -> bool:
    """Mostly words, or columns numbered in turn. A row with one bad cell is not: it is an error."""
    cells = [cell.strip() for cell in line.split(",")]
    numbers = [float(cell) for cell in cells if is_number(cell)]
    if len(numbers) >= 8 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        return True
    return 2 * (len(numbers) + sum(bool(MISSING.fullmatch(cell)) for cell in cells)) <= len(cells)


def parse(lines: list[Line], first: Line) -> NDArray[Any]:
    width = first[1].count(",") + 1
    for number, line in lines:
        if (count := line.count(",") + 1) != width:
            raise InputError(
                f"line {number} has {count} values and line {first[0]} has {width}: is it cut short?"
            )
    try:
        values = np.loadtxt([line for _, line in lines], delimiter=",", comments=None, ndmin=2)
    except ValueError:
        number, cell = next((n, cell) for n, line in lines for cell in line.split(",") if not is_number(cell))
        raise InputError(f"line {number} has {cell.strip()[:30]!r} where a number should be") from None
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"line {lines[finite.argmin()][0]} holds NaN or infinity")
    return values.astype(np.int8) if ((values == 0) | (np.abs(values) == 1)).all() else values


def read_text(path: Path) -> NDArray[Any]:
    """[rows, columns], without headings or a column of row numbers."""
    lines, heading = content(path), None
    for first in lines:
        if not is_heading(first[1]):
            break
        heading = first[1]
    else:
        if heading is None or not all(map(is_number, heading.split(","))):
            raise InputError("it holds no rows of numbers")
        return np.array([heading.split(",")], np.float64)  # Numbers in turn, and no table below them.
    blocks, count = [parse([first], first)], 1 + CHARACTERS_AT_ONCE // len(first[1])
    while block := list(islice(lines, count)):
        blocks.append(parse(block, first))
    table = np.concatenate(blocks)
    index = table[:, 0]
    unnamed = heading is not None and heading.startswith(",")  # As pandas leaves its index.
    counting = len(index) > 2 and index[0] in (0, 1) and bool((np.diff(index) == 1).all())
    square = table.shape[1] > 2 and round(table.shape[1] ** 0.5) ** 2 == table.shape[1]
    return table[:, 1:] if table.shape[1] > 1 and (unnamed or (counting and not square)) else table
