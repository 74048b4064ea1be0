"""Verdicts, and the exit code that a set of them earns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

FALSE_ALARM_RATE = 1e-3
"""The chance that a whole run of correct code shows any failure."""


class Status(StrEnum):
    """The verdict of one check, or of several together."""

    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Check:
    """One named test of a result or a backend, with its verdict."""

    name: str
    status: Status
    detail: str = ""
    p_value: float | None = None


EXIT_CODES = {Status.FAIL: 1, Status.ERROR: 3, Status.INCONCLUSIVE: 4, Status.PASS: 0}
"""The exit code of each status that can be an overall verdict, from the gravest down."""

PROBLEMS = (Status.FAIL, Status.ERROR, Status.INCONCLUSIVE)
"""The statuses that a user should look into, from the gravest down."""


def overall(checks: Iterable[Check]) -> Status:
    """Return the gravest status among the checks. If none of them applies, that is inconclusive."""
    seen = {check.status for check in checks}
    return next((status for status in EXIT_CODES if status in seen), Status.INCONCLUSIVE)


def gravest_first(checks: Iterable[Check]) -> list[Check]:
    """Sort checks into problems, then passes, then those that do not apply."""
    rank = {status: position for position, status in enumerate(EXIT_CODES)}
    return sorted(checks, key=lambda check: rank.get(check.status, len(rank)))


def problems(checks: Iterable[Check]) -> list[Check]:
    """Return the checks that a user should look into, the gravest first."""
    return gravest_first(check for check in checks if check.status in PROBLEMS)


def tally(checks: Iterable[Check]) -> str:
    """Count the checks by their status, as in "27 pass, 1 fail"."""
    counts = Counter(check.status for check in checks)
    return ", ".join(f"{counts[status]} {status}" for status in Status if counts[status]) or "none"
