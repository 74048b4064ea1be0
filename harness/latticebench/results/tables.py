"""Tables as CSV files, and as cells for people to read."""

import csv
import hashlib
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def digest(path: Path) -> str:
    """The same whichever line endings the file has."""
    return hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).hexdigest()


def text_columns(table: "pd.DataFrame") -> list[int]:
    from pandas.api.types import infer_dtype

    return [n for n, (_, column) in enumerate(table.items()) if infer_dtype(column) == "string"]


def as_csv(table: "pd.DataFrame") -> bytes:
    safe = table.apply(lambda column: column.map(quoted) if column.dtype.kind == "O" else column)
    safe = safe.rename(columns=quoted)
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text.encode(errors="replace")


def read_table(path: Path, expected: str, text: Sequence[int]) -> "pd.DataFrame":
    """The columns numbered in `text` stay text, even where they look like numbers."""
    import pandas as pd

    if digest(path) != expected:
        raise InputError(f"{path.name} has been cut short or edited since the run wrote it")
    if not path.read_bytes().strip():
        return pd.DataFrame()
    converters = dict.fromkeys(text, lambda cell: unquoted(cell) or math.nan)
    return pd.read_csv(path, converters=converters, skip_blank_lines=False).rename(columns=unquoted)


def cells(table: "pd.DataFrame", column: str) -> list[str]:
    if f"{column}_err" in table:
        texts = [with_error(*pair) for pair in zip(table[column], table[f"{column}_err"], strict=True)]
    else:
        scanned = "temperature" in str(column) or "field" in str(column)
        form = ".0f" if column == "ess" else ".7g" if scanned else ".4g"
        texts = [format(value, form) if isinstance(value, float) else str(value) for value in table[column]]
    return ["-" if text == "nan" else text for text in texts]


def excerpt(
    table: "pd.DataFrame", columns: Sequence[str] | None, most: int = ROWS_SHOWN
) -> tuple[list[str], list[tuple[str, ...]], int]:
    """The header and rows to show, and the stride between those rows. Errors join their values."""
    stride = max(1, math.ceil(len(table) / most))
    if columns is None:
        columns = [name for name in table if not (str(name).endswith("_err") and name[:-4] in table)]
    header = [name for name in columns if name in table]
    rows = list(zip(*(cells(table[::stride], name) for name in header), strict=True))
    return list(map(str, header)), rows, stride
