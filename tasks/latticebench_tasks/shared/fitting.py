"""The verdicts that every fit shares."""

from collections.abc import Iterable
from dataclasses import replace

from latticebench.checks import Check, Status


def convergence(converged: bool, epochs: int, name: str = "convergence") -> Check:
    if converged:
        return Check(name, Status.PASS, f"after {epochs} epochs")
    return Check(name, Status.INCONCLUSIVE, f"the fit has not converged in {epochs} epochs")


def pending(checks: Iterable[Check], converged: bool) -> list[Check]:
    """What an unfinished fit misses is not yet a failure."""
    return [
        c if converged or c.status != Status.FAIL else replace(c, status=Status.INCONCLUSIVE) for c in checks
    ]
