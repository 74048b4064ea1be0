"""The command `validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import latticebench
from latticebench.checks import PROBLEMS, Status, tally
from latticebench.cli.authoring import PluginFiles
from latticebench.cli.display import PROBLEMS_SHOWN, print_json, print_table, say, styled
from latticebench.cli.options import AsJson, Seed, Threads
from latticebench.plugins.registry import registry

if TYPE_CHECKING:
    from latticebench.validation.running import Finding, Validation


def print_findings(backend: str, checks: "list[Finding]") -> None:
    """Print a backend's problems. Those with one cause, such as a missing library, show once."""
    causes: dict[str, list[Finding]] = {}
    for status in PROBLEMS:
        for check in checks:
            if check.status == status:
                causes.setdefault(check.detail, []).append(check)
    for first, *others in list(causes.values())[:PROBLEMS_SHOWN]:
        say(styled(first.status), f": backend {backend}, {first}")
        if others:
            say(f"  The same goes for {len(others)} more of its cases.")
        say()
    if len(causes) > PROBLEMS_SHOWN:
        say(f"... and {len(causes) - PROBLEMS_SHOWN} more, which --json lists.\n")
    noisy = [check.printed for check in checks if check.printed]
    if noisy:
        say(f"Backend {backend} printed to stdout in {len(noisy)} of its cases, first {noisy[0][:60]!r}.\n")


def print_validation(report: "Validation") -> None:
    """Print each case's verdicts, and then each backend's. A case that applies to none is only counted."""
    rows = [
        [row[0].name, *(styled(check.status) for check in row)]
        for row in zip(*report.checks.values(), strict=True)
        if any(check.status not in (Status.UNSUPPORTED, Status.UNAVAILABLE) for check in row)
    ]
    if rows:
        print_table(["Check", *report.checks], rows)
    for backend, checks in report.checks.items():
        print_findings(backend, checks)
    for backend, verdict in report.verdicts.items():
        checks = report.checks[backend]
        note = checks[0].detail if verdict == Status.UNAVAILABLE else tally(checks)
        if all(check.status == Status.UNSUPPORTED for check in checks):
            note = "nothing was checked"
        say(f"{backend}: ", styled(verdict), f" ({note})")


def validate(
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A backend to check; repeatable. Default: those of --plugin, or all."
        ),
    ] = None,
    plugin: PluginFiles = None,
    level: Annotated[
        str, typer.Option(metavar="quick|full", help="Full takes 32 times the samples.")
    ] = "quick",
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this kernel's cases; repeatable.")
    ] = None,
    case: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Only the cases with this in their name; repeatable."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="How long one call of a backend may take. Default: 120 if quick, else 600.",
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check backends against the reference and against exact answers."""
    from latticebench.validation.junit import write

    if junit:
        write(junit, None)  # A file that cannot be written is refused before the work.
    report = latticebench.validate(
        backend or registry().file_backends,
        level=level,
        kernel=kernel,
        case=case,
        seed=seed,
        threads=threads,
        timeout=timeout,
        progress=True,
    )
    if as_json:
        print_json(report.summary())
    else:
        print_validation(report)
    if junit:
        write(junit, report)
    raise typer.Exit(report.exit_code)
