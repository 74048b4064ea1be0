"""What Hu, Singh and Scalettar (arXiv 1704.00080) found about the components of each model, as checks.

This is the only part of `pca` that knows one model from another. `patterns` has the shapes of the leading
components, and `ising` and `blume_capel` have the ways in which those models show their transitions.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from latticebench.checks import Check
from latticebench.experiment import Outcome
from latticebench.sampling.catalogue import DEFAULT_MODEL
from latticebench_tasks.pca.hu_singh_scalettar import blume_capel, ising, patterns
from latticebench_tasks.pca.tables import Curves, Decomposed
from latticebench_tasks.shared.scans import ScanTable


@dataclass(frozen=True)
class Findings:
    """What is known of one model. The defaults are for a model that the paper did not study."""

    components: Callable[[Decomposed, float], Iterable[Check]] = lambda decomposed, alarm: ()
    """Checks the components of one size, at a false-alarm rate."""
    transition: Callable[[ScanTable, int], Outcome] | None = None
    """Places the transition from the table `projections`, given a seed."""
    known_transition: Callable[[ScanTable], float | None] = lambda scan: scan.critical
    more_curves: Callable[[ScanTable], Curves] = lambda scan: {}
    """Adds columns to the table `projections`, for the figure to draw."""
    paired: bool = False
    """Whether the first two components are degenerate."""
    unique_first: bool = False
    """Whether the first component is never degenerate, so that two backends must agree on it."""


FINDINGS = {
    "ising": Findings(transition=ising.transition, unique_first=True),
    "triangular": Findings(patterns.three_sublattices, paired=True),
    "blume-capel": Findings(
        transition=blume_capel.transition,
        known_transition=blume_capel.known_place,
        more_curves=blume_capel.scaled_curve,
    ),
    "biquadratic": Findings(patterns.hidden_checkerboard),
    "xy": Findings(patterns.cosine_and_sine, paired=True),
}


def findings_for(model: str | None) -> Findings:
    """Real values that belong to no model are searched for a transition as Ising spins are."""
    return FINDINGS.get(model or DEFAULT_MODEL, Findings())
