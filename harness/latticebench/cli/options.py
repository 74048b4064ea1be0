"""The options and settings that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the random stream.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="CPU threads. Default: every core.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Share the work, and the threads, among N processes.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the work to a Dask scheduler.")]
Shard = Annotated[
    str | None, typer.Option(metavar="I/N", help="Do share I of N, from 1, over a shared folder.")
]


def application(**settings: Any) -> typer.Typer:
    """Make a Typer application whose help is plain text."""
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        **settings,
    )


@contextmanager
def resumable() -> Iterator[None]:
    """On Ctrl-C, say that the work can be resumed, and exit as a shell expects."""
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted. The same command takes up the unfinished work.", file=sys.stderr)
        raise typer.Exit(130) from None
