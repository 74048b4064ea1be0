"""The commands of `track`, for a repository that has an asv suite."""

import math
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from latticebench.checks import EXIT_CODES, Status
from latticebench.cli.display import print_table, say, styled
from latticebench.cli.options import application
from latticebench.errors import InputError

app = application(no_args_is_help=True)


def valid_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"invalid --bench {pattern!r}: {error}") from None
    return pattern


Pattern = Annotated[
    str,
    typer.Option(metavar="REGEX", help="Only the benchmarks whose name has a match.", callback=valid_pattern),
]


@app.callback()
def track() -> None:
    """Follow a repository's speed with asv: its history, and a gate for CI."""


def require_suite(history: bool = True) -> None:
    """Refuse to go on without asv and its suite. A history also needs the top of a git repository."""
    from latticebench.tracking.checkouts import command

    if find_spec("asv") is None:
        raise InputError("this needs asv: pip install asv")
    if not Path("asv.conf.json").exists():
        raise InputError("there is no asv.conf.json here. Run this at the top of a repository that has one.")
    if not history:
        return
    inside = command("git", "rev-parse", "--show-prefix")
    if inside:
        raise InputError(f"this is the folder {inside} of a larger repository. It needs one of its own.")


@app.command()
def record(bench: Pattern = ".") -> None:
    """Time the current commit, and add it to this CPU model's history."""
    require_suite()
    from latticebench.tracking import history

    raise typer.Exit(bool(history.record(bench)))


@app.command()
def site() -> None:
    """Build the history's web site."""
    require_suite()
    from latticebench.tracking import history

    raise typer.Exit(bool(history.asv("publish")))


@app.command()
def check(bench: Pattern = ".") -> None:
    """Run every benchmark once, and keep no timing."""
    require_suite(history=False)
    from latticebench.tracking import history

    raise typer.Exit(bool(history.run("--quick", "--dry-run", "--bench", bench)))


@app.command()
def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The commit to compare the working tree with.")],
    bench: Pattern = ".",
    factor: Annotated[float, typer.Option(metavar="X", min=1.01, help="The slowdown that is allowed.")] = 1.2,
) -> None:
    """Fail if a benchmark is slower than at BASE, fails, or has vanished."""
    require_suite()
    from latticebench.progress import showing_progress
    from latticebench.tracking import gate
    from latticebench.tracking.checkouts import Checkout, tree_of, working_tree

    old = tree_of(base)
    new = working_tree()
    with showing_progress(True) as progress:
        progress.begin("Building both sides")
        verdicts = list(gate.compare(Checkout.of(old), Checkout.of(new), bench, factor, progress))
    if not verdicts:
        raise InputError(f"no benchmark matches {bench!r}")
    rows: list[list[str | Text]] = []
    for verdict in verdicts:
        ratio = "" if math.isnan(verdict.ratio) else f"{verdict.ratio:.2f}"
        rows.append([styled(verdict.status), ratio, verdict.name, verdict.detail])
    print_table(["", "Ratio", "Benchmark", ""], rows)
    statuses = [verdict.status for verdict in verdicts]
    subject = "HEAD" if new == tree_of("HEAD") else "HEAD with its uncommitted changes"
    compared = sum(not math.isnan(verdict.ratio) for verdict in verdicts)
    failed = statuses.count(Status.FAIL)
    say(f"{subject} against {base}: {compared} of {len(verdicts)} compared, and {failed} failed.")
    # Unlike a run with no checks, a comparison in which no benchmark applies is no reason to stop a merge.
    raise typer.Exit(next((code for status, code in EXIT_CODES.items() if status in statuses), 0))
