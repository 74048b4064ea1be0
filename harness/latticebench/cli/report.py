"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

import latticebench
from latticebench.cli.display import say


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of a run or a suite.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: DIR/report.html.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace FILE even if it is not a report of ours.")
    ] = False,
) -> None:
    """Write one self-contained HTML page for an output folder."""
    say(f"Report: {latticebench.report(folder, out=out, overwrite=overwrite)}")
