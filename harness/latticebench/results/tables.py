"""Tables as CSV files, and as cells for people to read."""

import csv
import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from latticebench.errors import InputError
from latticebench.statistics.metric import with_error

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 60
FORMULA = re.compile(r"['\t\r\n]|\s*[-=+@]")


def quoted(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unquoted(cell: str) -> str:
    """Remove the apostrophe that `quoted` added."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def digest(path: Path) -> str:
    """Return a text file's SHA-256, which is the same whichever line endings the file has."""
    return hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).hexdigest()


def text_columns(table: "pd.DataFrame") -> list[int]:
    """Return the positions of the columns that hold text."""
    from pandas.api.types import infer_dtype

    return [n for n, (_, column) in enumerate(table.items()) if infer_dtype(column) == "string"]


def as_csv(table: "pd.DataFrame") -> bytes:
    """Return a table as CSV that is safe to open in a spreadsheet."""
    safe = table.apply(lambda column: column.map(quoted) if column.dtype.kind == "O" else column)
    safe = safe.rename(columns=quoted)
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text.encode(errors="replace")


def read_table(path: Path, expected_digest: str, text: Sequence[int]) -> "pd.DataFrame":
    """Read a table back. The columns numbered in `text` stay text, even where they look like numbers."""
    import pandas as pd

    if digest(path) != expected_digest:
        raise InputError(f"{path.name} has been cut short or edited since the run wrote it")
    if not path.read_bytes().strip():
        return pd.DataFrame()
    converters = dict.fromkeys(text, lambda cell: unquoted(cell) or math.nan)
    return pd.read_csv(path, converters=converters, skip_blank_lines=False).rename(columns=unquoted)


def significant_digits(value: float) -> int:
    """Return the digits to show of a number that has no error.

    A number that ends within twelve digits was chosen, like a point of a scan, and is shown more fully than
    one that was measured.
    """
    return 7 if float(f"{value:.12g}") == value else 4


def plain_cells(values: Sequence[Any]) -> list[str]:
    """Format a column that has no errors. It gets more digits if it has one row, or four would not do."""
    numbers = {value for value in values if isinstance(value, float) and math.isfinite(value)}
    crowded = len({f"{number:.4g}" for number in numbers}) < len(numbers)
    texts = []
    for value in values:
        if isinstance(value, float):
            digits = 7 if crowded or len(values) == 1 else significant_digits(value)
            texts.append(f"{value:.{digits}g}")
        else:
            texts.append(str(value))
    return texts


def cells(table: "pd.DataFrame", column: str) -> list[str]:
    """Format one column for people to read, with its errors if the table has them."""
    if f"{column}_err" in table:
        texts = [with_error(*pair) for pair in zip(table[column], table[f"{column}_err"], strict=True)]
    elif column == "ess" and table[column].dtype.kind == "f":  # An effective number of samples is a count.
        texts = [f"{value:.0f}" for value in table[column]]
    else:
        texts = plain_cells(list(table[column]))
    return ["-" if text == "nan" else text for text in texts]


class Excerpt(NamedTuple):
    """The part of a table that is shown, as text."""

    name: str
    header: list[str]
    rows: list[tuple[str, ...]]
    stride: int
    """One row in this many is shown."""


def value_columns(table: "pd.DataFrame") -> list[str]:
    """Return the columns that are not another column's error."""
    errors = {f"{column}_err" for column in table}
    return [column for column in table if column not in errors]


def excerpt(name: str, table: "pd.DataFrame", columns: Sequence[str] | None, most_rows: int) -> Excerpt:
    """Format evenly spaced rows of these columns, or of all. Each error joins its value in one cell."""
    if columns is None:
        columns = value_columns(table)
    present = [column for column in columns if column in table]
    stride = max(1, math.ceil(len(table) / most_rows))
    rows = list(zip(*(cells(table[::stride], column) for column in present), strict=True))
    return Excerpt(name, [str(column) for column in present], rows, stride)


def excerpts(
    tables: Mapping[str, "pd.DataFrame"], headline: Mapping[str, Sequence[str]], most_rows: int = ROWS_SHOWN
) -> list[Excerpt]:
    """Format the tables and columns that a headline names. If it names none of the tables, format all."""
    names = [name for name in headline if name in tables] or list(tables)
    return [excerpt(name, tables[name], headline.get(name), most_rows) for name in names]
