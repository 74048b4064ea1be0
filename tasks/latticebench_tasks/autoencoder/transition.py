"""Find Tc from the peak of the learned order parameter's susceptibility, extrapolated as for `pca`."""

import pandas as pd

from latticebench.checks import Check, Status, overall
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.statistics.metric import Metric, with_error
from latticebench_tasks.shared.peaks import extrapolate_peaks

TOLERANCE = 0.05  # In units of |J|.


def transition(
    latent: pd.DataFrame, training: list[Check], seed: int, sampled: bool
) -> tuple[pd.DataFrame, Metric | None, list[Check]]:
    """Return the peaks, Tc if they allow one, and checks. If there is no Tc, the first check says why."""
    peaks, critical, verdict = extrapolate_peaks(latent, "susceptibility", seed)
    if verdict.status != Status.UNSUPPORTED and overall(training) != Status.PASS:
        reason = "a network has not converged, or has not learned the order parameter"
        return peaks, None, [Check(verdict.name, Status.INCONCLUSIVE, reason)]
    if critical is None or not sampled:  # Other people's data may not have the coupling stated.
        return peaks, critical, [verdict]
    return peaks, critical, [verdict, check_accuracy(critical, abs(latent.coupling.iloc[0]))]


def check_accuracy(critical: Metric, coupling: float) -> Check:
    """Check Tc against Onsager's. A miss that its error could explain is inconclusive."""
    exact = CRITICAL_TEMPERATURE * coupling
    miss = abs(critical.value - exact) - TOLERANCE * coupling
    if miss <= 0:
        status = Status.PASS
    elif miss < 3.5 * critical.error:
        status = Status.INCONCLUSIVE
    else:
        status = Status.FAIL
    detail = f"{with_error(*critical)} against {exact:.4f}"
    return Check(f"Tc within {TOLERANCE * coupling:g} of Onsager's", status, detail)
