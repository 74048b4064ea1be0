"""The errors of learned couplings, and their comparison with known ones."""

import numpy as np
from scipy.linalg import pinvh
from scipy.special import stdtr

from latticebench.checks import Check, Status
from latticebench.phi4.action import Action
from latticebench.phi4.contract import Reals
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric
from latticebench_tasks.phi4.learn.ascent import NOISY_STEP_SHARE, Ascent
from latticebench_tasks.phi4.learn.draws import draw
from latticebench_tasks.phi4.learn.terms import KINDS, flatten

MOST_SITES = 256
BATCHES = 100
EXAMPLES_A_COUPLING = 2
ROWS_AT_ONCE = 2048


def why_no_errors(ascent: Ascent, examples: int, sites: int) -> str | None:
    """Return the reason that the couplings cannot be given errors, or None if they can."""
    if sites > MOST_SITES:
        return f"errors are found for lattices of up to {MOST_SITES} sites"
    least = max(5 * BATCHES, EXAMPLES_A_COUPLING * len(KINDS) * sites)
    if examples < least:
        return f"errors need {least:,} examples or more at this size"
    if not ascent.converged or ascent.quartic_abandoned:
        return "the fit has not converged"
    return None


def coupling_errors(ascent: Ascent, data: Reals, noise: float) -> Floats:
    """Estimate each coupling's error, from the finite data and from the noise of the fit's last steps.

    A change in the data's means moves the couplings by the inverse covariance of the terms times it. The
    scatter of that over consecutive batches allows for autocorrelation, and for data of any origin.
    """
    terms = ascent.terms
    fitted = terms.fitted
    count = min(ascent.final_samples, 100 * len(fitted))
    drawn = draw(ascent.chains, terms, ascent.thin, count, count)
    fields = drawn.kept.reshape(-1, data.shape[1])
    mean = drawn.means.mean(axis=0)
    whitener = terms.whitener(terms.of(fields[:: 1 + len(fields) // ROWS_AT_ONCE]) - mean[:, None])[fitted]
    covariance = np.zeros((len(fitted),) * 2)
    for first in range(0, len(fields), ROWS_AT_ONCE):
        whitened = whitener @ (terms.of(fields[first : first + ROWS_AT_ONCE]) - mean[:, None])
        covariance += whitened @ whitened.T / len(fields)
    response = whitener.T @ (pinvh(covariance) @ whitener)

    batches = np.array([terms.means(batch, noise) for batch in np.array_split(data, BATCHES)])
    from_data = ((batches - ascent.data_means) @ response).var(axis=0, ddof=1) / BATCHES
    # Steps that each take a share s of a noisy estimate settle at s / (2 - s) times its variance.
    share = NOISY_STEP_SHARE
    from_model = response.diagonal() * ascent.inflation / ascent.final_samples * share / (2 - share)
    shrinking = 1 - len(fitted) / len(fields)  # The inverse of a sample's covariance runs high.
    return np.sqrt(from_data * shrinking**3 + from_model * shrinking)


def check_recovery(ascent: Ascent, errors: Floats, truth: Action, alarm: float) -> tuple[Check, Metric]:
    """Check learned couplings against the true ones.

    Also return the rms of the deviations in units of their errors, which should be near 1.
    """
    fitted = ascent.terms.fitted
    pulls = (flatten(ascent.chains.action) - flatten(truth))[fitted] / errors[fitted]
    worst = np.abs(pulls).max()
    rms = float(np.sqrt(np.mean(pulls**2)))
    p_value = min(1.0, 2 * len(pulls) * float(stdtr(BATCHES - 1, -worst)))
    detail = (
        f"over {len(pulls)} couplings the deviations have an rms of {rms:.2f} errors, and reach {worst:.1f}"
    )
    # The couplings of one site move together, so it is the sites that count.
    return (
        Check("recovery", Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value),
        Metric(rms, rms / np.sqrt(2 * truth.sites)),
    )
