"""Progress, shown on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from latticebench.errors import printable


class Progress:
    """A progress bar that shows one stage at a time. Without a display it does nothing."""

    def __init__(self, display: rich.progress.Progress | None = None, prefix: str = "") -> None:
        self._display = display
        self._prefix = prefix

    def within(self, prefix: str) -> "Progress":
        """Return the same bar, with this prefix before each description."""
        return Progress(self._display, self._prefix + prefix)

    def begin(self, description: str, total: float | None = None) -> None:
        """Start a new stage, with so much to do if that is known."""
        if self._display is not None:
            for bar in self._display.task_ids:
                self._display.remove_task(bar)
            self._display.add_task(printable(self._prefix + description), total=total)

    def advance(self, amount: float) -> None:
        if self._display is not None:
            for bar in self._display.task_ids:
                self._display.advance(bar, amount)


@contextmanager
def showing_progress(wanted: bool) -> Iterator[Progress]:
    """Give a bar that is drawn if it is wanted and stderr is a terminal or a notebook."""
    console = Console(stderr=True) if wanted else None
    if console is None or not (console.is_terminal or console.is_jupyter):
        yield Progress()
        return
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        yield Progress(display)
