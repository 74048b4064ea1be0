"""Verdicts, and the exit code that a set of them earns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

FALSE_ALARM_RATE = 1e-3
"""The chance that a whole run of correct code shows any failure."""


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str = ""
    p_value: float | None = None


EXIT_CODES = {Status.FAIL: 1, Status.ERROR: 3, Status.INCONCLUSIVE: 4, Status.PASS: 0}


def overall(checks: Iterable[Check]) -> Status:
    """The gravest status. No checks is no pass."""
    seen = {check.status for check in checks}
    return next((status for status in EXIT_CODES if status in seen), Status.INCONCLUSIVE)


def tally(checks: Iterable[Check]) -> str:
    counts = Counter(check.status for check in checks)
    return ", ".join(f"{counts[status]} {status}" for status in Status if counts[status]) or "none"
