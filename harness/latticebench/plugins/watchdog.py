"""Telling a worker that its kernels are still returning, so that a long call is not taken for a hang."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

INTERVAL = 1.0
"""Restarting the timer starts a thread, so it happens at most once in this many seconds."""


@dataclass
class Watchdog:
    """The link between kernels and the timer that ends a hung worker. Outside a worker it does nothing."""

    restart_timer: Callable[[], None] | None = None
    restarted_at: float = -math.inf

    def wind(self) -> None:
        """Say that a kernel has returned."""
        if self.restart_timer is not None and time.monotonic() > self.restarted_at + INTERVAL:
            self.restarted_at = time.monotonic()
            self.restart_timer()


WATCHDOG = Watchdog()


def connect(restart_timer: Callable[[], None]) -> None:
    """Hand this process's watchdog the timer of the worker that it runs in."""
    WATCHDOG.restart_timer = restart_timer
