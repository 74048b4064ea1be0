"""The commands of `track`, for a repository that has an asv suite."""

import math
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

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
    from latticebench.tracking.checkouts import command

    if find_spec("asv") is None:
        raise InputError("this needs asv: pip install asv")
    if not Path("asv.conf.json").exists():
        raise InputError("there is no asv.conf.json here. Run this at the top of a repository that has one.")
    if history and (inside := command("git", "rev-parse", "--show-prefix")):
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

    trees = tree_of(base), working_tree()
    with showing_progress(True) as progress:
        progress.begin("Building both sides")
        verdicts = list(gate.compare(Checkout.of(trees[0]), Checkout.of(trees[1]), bench, factor, progress))
    if not verdicts:
        raise InputError(f"no benchmark matches {bench!r}")
    rows: list[list[Any]] = [
        [styled(v.status), "" if math.isnan(v.ratio) else f"{v.ratio:.2f}", v.name, v.detail]
        for v in verdicts
    ]
    print_table(["", "Ratio", "Benchmark", ""], rows)
    statuses = [verdict.status for verdict in verdicts]
    edited = " with its uncommitted changes" * (trees[1] != tree_of("HEAD"))
    compared = sum(not math.isnan(verdict.ratio) for verdict in verdicts)
    failed = statuses.count(Status.FAIL)
    say(f"HEAD{edited} against {base}: {compared} of {len(verdicts)} compared, and {failed} failed.")
    raise typer.Exit(next((code for status, code in EXIT_CODES.items() if status in statuses), 0))
