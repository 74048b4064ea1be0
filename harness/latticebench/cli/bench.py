"""The command `bench`."""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.filesize import decimal

import latticebench
from latticebench.checks import tally
from latticebench.cli.authoring import PluginFiles
from latticebench.cli.display import print_json, print_problems, print_table, say
from latticebench.cli.options import AsJson, Seed, Threads
from latticebench.errors import InputError
from latticebench.plugins.registry import registry
from latticebench.results.tables import as_csv

if TYPE_CHECKING:
    from latticebench.results.result import Result

COLUMNS = ["Backend", "A second", "Spread", "Speed-up", "Rank", "Memory", "Warm-up", ""]
PREFIXES = ["", " k", " M", " G", " T"]


def with_prefix(value: float) -> str:
    """Format a large number with an SI prefix, as in "1.25 G"."""
    power = min(max(int(math.log10(value) // 3), 0), len(PREFIXES) - 1)
    return f"{value / 1000**power:.4g}{PREFIXES[power]}"


def speed_cells(row: Any) -> list[str]:
    """Format one row of the table `speed`, in the order of `COLUMNS`."""

    def cell(column: str, form: Callable[[float], str]) -> str:
        return "-" if math.isnan(row[column]) else form(row[column])

    return [
        row["backend"],
        cell("per_second", lambda rate: f"{with_prefix(rate)} {row['unit']}"),
        cell("spread", "{:.1%}".format),
        cell("speed_up", lambda factor: f"{factor:.3g}" if factor < 100 else f"{factor:,.0f}"),
        cell("rank", "{:.0f}".format),
        cell("peak_bytes", lambda size: decimal(int(size))),
        cell("warm_up_seconds", "{:.1f} s".format),
        row["note"] if isinstance(row["note"], str) else "",
    ]


def print_speed(result: "Result") -> None:
    """Print a table for each kernel, which names each workload only in its first row."""
    for kernel, table in result.tables["speed"].groupby("kernel", sort=False):
        names = table.workload.mask(table.workload.duplicated(), "")
        rows = [[name, *speed_cells(row)] for name, row in zip(names, table.to_dict("records"), strict=True)]
        print_table([kernel, *COLUMNS], rows)
    print_problems(result.checks)
    say(f"Checks: {tally(result.checks)}.")
    say(f"Timed on {result.environment['processor']}, with --threads {result.environment['threads']}.")
    say(f"Results in {result.folder}: report.html, speed.csv and the plots")


def named_values(words: list[str]) -> dict[str, str]:
    """Read the options that the command does not declare, such as a model's parameters, as text."""
    given = {}
    remaining = iter(words)
    for word in remaining:
        flag, equals, attached = word.partition("=")
        value = attached if equals else next(remaining, None)
        if not flag.startswith("--") or value is None:
            raise InputError(f"unexpected argument {word!r}: an option of `sample` is given as --NAME VALUE")
        given[flag.removeprefix("--").replace("-", "_")] = value
    return given


def bench(
    context: typer.Context,
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A backend to time; repeatable. Default: those of --plugin, or all."
        ),
    ] = None,
    plugin: PluginFiles = None,
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this kernel; repeatable.")
    ] = None,
    workload: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Only the workloads with this in their name; repeatable."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Time this model, in place of the usual workloads.")
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="LIST", help="The sides at which to time it.")] = None,
    repeats: Annotated[int, typer.Option(metavar="N", help="Timed runs of each workload, at least 3.")] = 7,
    limit: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", help="Fewer runs, and no larger sizes, for a backend that takes longer."
        ),
    ] = 3.0,
    no_validation: Annotated[
        bool, typer.Option("--no-validation", help="Only time, and rank nothing.")
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/bench-TIME.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what DIR holds.")] = False,
    as_json: AsJson = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")] = False,
) -> None:
    """Time backends side by side, and rank those that pass validation.

    With --model or --size, the model's parameters and the other options of `run sample` may follow.
    """
    if as_json and csv:
        raise InputError("choose one of --json and --csv")
    point: dict[str, Any] = {name: text for name, text in [("model", model), ("size", size)] if text}
    point |= named_values(context.args)
    if "progress" in point:
        raise InputError("unknown option 'progress'")
    result = latticebench.bench(
        backend or registry().file_backends,
        kernel=kernel,
        workload=workload,
        seed=seed,
        threads=threads,
        repeats=repeats,
        limit=limit,
        no_validation=no_validation,
        out=out or Path("results") / time.strftime("bench-%Y%m%d-%H%M%S"),
        overwrite=overwrite,
        progress=True,
        **point,
    )
    if as_json:
        print_json(result.summary() | {"speed": json.loads(result.tables["speed"].to_json(orient="records"))})
    elif csv:
        sys.stdout.buffer.write(as_csv(result.tables["speed"]))
    else:
        print_speed(result)
    raise typer.Exit(result.exit_code)
