"""The command `validate`."""

from typing import TYPE_CHECKING, Annotated

import typer

import latticebench
from latticebench.checks import Status, tally
from latticebench.cli.display import print_json, print_problems, print_table, say, styled
from latticebench.cli.options import AsJson, Seed, Threads

if TYPE_CHECKING:
    from latticebench.validation import Validation


def print_validation(report: "Validation") -> None:
    rows = [
        [row[0].name, *(styled(c.status) for c in row)] for row in zip(*report.checks.values(), strict=True)
    ]
    print_table(["Check", *report.checks], rows)
    print_problems((f"{backend}, ", check) for backend, checks in report.checks.items() for check in checks)
    for backend, verdict in report.verdicts.items():
        checks = report.checks[backend]
        say(
            f"{backend}: ",
            styled(verdict),
            f" ({checks[0].detail if verdict == Status.UNAVAILABLE else tally(checks)})",
        )


def validate(
    backend: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A backend to check; repeatable. Default: all.")
    ] = None,
    level: Annotated[
        str, typer.Option(metavar="quick|full", help="Full takes 32 times the samples.")
    ] = "quick",
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Check backends against the reference and against exact answers."""
    report = latticebench.validate(backend, level=level, seed=seed, threads=threads, progress=True)
    if as_json:
        print_json(report.summary())
    else:
        print_validation(report)
    raise typer.Exit(report.exit_code)
