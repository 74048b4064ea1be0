"""Ending a process whose kernel has stopped returning."""

import faulthandler
import math
import time
from dataclasses import dataclass
from typing import IO, Any


@dataclass
class Watchdog:
    """It is a thread outside Python, so it also ends a kernel that holds the GIL."""

    report: IO[Any] | None = None
    """Where it writes the stack. Without this it is off."""
    seconds: float = math.inf
    wound: float = -math.inf

    def wind(self) -> None:
        """Say that a kernel has returned. Winding starts a thread, so it happens at most once a second."""
        if self.report is not None and time.monotonic() > self.wound + 1:
            self.wound = time.monotonic()
            faulthandler.dump_traceback_later(self.seconds + 1, exit=True, file=self.report)

    def rest(self) -> None:
        self.wound = -math.inf
        faulthandler.cancel_dump_traceback_later()


WATCHDOG = Watchdog()
