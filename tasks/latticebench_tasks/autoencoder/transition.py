"""Tc from the peak of the learned order parameter's susceptibility, extrapolated as for `pca`."""

import pandas as pd

from latticebench.checks import Check, Status, overall
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.statistics.metric import Metric, with_error
from latticebench_tasks.pca import tables

TOLERANCE = 0.05  # In units of |J|.


def transition(
    latent: pd.DataFrame, training: list[Check], seed: int, sampled: bool
) -> tuple[pd.DataFrame, Metric | None, list[Check]]:
    """The peaks, Tc if they allow one, and checks of which the first says why if not."""
    curves = latent.rename(columns={"susceptibility": "p2_subspace", "susceptibility_err": "p2_subspace_err"})
    peaks, critical, verdict = tables.transition(curves, seed)
    if verdict.status != Status.UNSUPPORTED and overall(training) != Status.PASS:
        reason = "a network has not converged, or has not learned the order parameter"
        return peaks, None, [Check(verdict.name, Status.INCONCLUSIVE, reason)]
    if critical is None or not sampled:  # Other people's data may not have the coupling stated.
        return peaks, critical, [verdict]
    coupling = abs(latent.coupling.iloc[0])
    exact = CRITICAL_TEMPERATURE * coupling
    miss = abs(critical.value - exact) - TOLERANCE * coupling
    status = Status.PASS if miss <= 0 else Status.INCONCLUSIVE if miss < 3.5 * critical.error else Status.FAIL
    accuracy = Check(
        f"Tc within {TOLERANCE * coupling:g} of Onsager's",
        status,
        f"{with_error(*critical)} against {exact:.4f}",
    )
    return peaks, critical, [verdict, accuracy]
