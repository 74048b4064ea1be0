"""The command `bench`."""

import json
import math
import sys
import time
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

HEADER = ["", "Backend", "A second", "Spread", "Speed-up", "Rank", "Memory", "Warm-up", ""]


def rate(value: float) -> str:
    power = min(max(int(math.log10(value) // 3), 0), 4)
    return f"{value / 1000**power:.4g}{['', ' k', ' M', ' G', ' T'][power]}"


def cells(row: Any) -> list[str]:
    forms: list[tuple[float, Any]] = [
        (row.per_second, lambda value: f"{rate(value)} {row.unit}"),
        (row.spread, "{:.1%}".format),
        (row.speed_up, lambda value: format(value, ".3g" if value < 100 else ",.0f")),
        (row["rank"], "{:.0f}".format),
        (row.peak_bytes, lambda value: decimal(int(value))),
        (row.warm_up_seconds, "{:.1f} s".format),
    ]
    note = row.note if isinstance(row.note, str) else ""
    return [row.backend, *("-" if math.isnan(value) else form(value) for value, form in forms), note]


def print_speed(result: "Result") -> None:
    for kernel, table in result.tables["speed"].groupby("kernel", sort=False):
        names = table.workload.mask(table.workload.duplicated(), "")
        print_table(
            [kernel, *HEADER[1:]],
            [[name, *cells(row)] for name, (_, row) in zip(names, table.iterrows(), strict=True)],
        )
    print_problems(("", check) for check in result.checks)
    say(f"Checks: {tally(result.checks)}.")
    say(f"Timed on {result.environment['processor']}, with --threads {result.environment['threads']}.")
    say(f"Results in {result.folder}: report.html, speed.csv and the plots")


def bench(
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
    repeats: Annotated[int, typer.Option(metavar="N", help="Timed runs of each workload.")] = 7,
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
    """Time backends side by side, and rank those that pass validation."""
    if as_json and csv:
        raise InputError("choose one of --json and --csv")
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
    )
    if as_json:
        print_json(result.summary() | {"speed": json.loads(result.tables["speed"].to_json(orient="records"))})
    elif csv:
        sys.stdout.buffer.write(as_csv(result.tables["speed"]))
    else:
        print_speed(result)
    raise typer.Exit(result.exit_code)
