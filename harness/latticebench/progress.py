"""Progress, shown on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console


class Progress:
    """One stage at a time. Without a display it does nothing."""

    def __init__(self, display: rich.progress.Progress | None = None) -> None:
        self._display = display
        self._bar: rich.progress.TaskID | None = None

    def begin(self, description: str, total: float | None = None) -> None:
        if self._display is not None:
            if self._bar is not None:
                self._display.remove_task(self._bar)
            self._bar = self._display.add_task(description, total=total)

    def advance(self, amount: float) -> None:
        if self._display is not None and self._bar is not None:
            self._display.advance(self._bar, amount)


@contextmanager
def showing_progress(wanted: bool) -> Iterator[Progress]:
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
