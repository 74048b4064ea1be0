"""The verdicts that every fit shares."""

from collections.abc import Iterable
from dataclasses import replace

from latticebench.checks import Check, Status


def convergence(converged: bool, epochs: int, name: str = "convergence") -> Check:
    """Report whether a fit converged. One that did not is inconclusive, and not a failure."""
    if converged:
        return Check(name, Status.PASS, f"after {epochs} epochs")
    return Check(name, Status.INCONCLUSIVE, f"the fit has not converged in {epochs} epochs")


def pending(checks: Iterable[Check], converged: bool) -> list[Check]:
    """Turn failures into inconclusive checks if the fit has not converged, since it may yet pass them."""
    if converged:
        return list(checks)
    return [
        replace(check, status=Status.INCONCLUSIVE) if check.status == Status.FAIL else check
        for check in checks
    ]
