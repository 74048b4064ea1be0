"""Estimate the gradient of the log-likelihood from samples of the model, and turn it into a Newton step.

By equation 15 of Bachtis's paper, the gradient is <dS/dtheta> under the model less the same under the data.
The curvature is the model's covariance of dS/dtheta. Both are worked with in whitened terms, which have
about unit variance and little correlation (see `Terms.whitener`), so one trust region suits them all.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import stdtrit

from latticebench.phi4.contract import Reals
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.phi4.learn.draws import Draw
from latticebench_tasks.phi4.learn.terms import A, B, R, Terms

TRUST_REGION = 0.5  # The most that a step may add to the whitened couplings of one site.
FIRST_QUARTIC = 0.03  # The most that b <phi^2> var(phi) may grow from zero. A double well has 1/8.


class Gradient(NamedTuple):
    """The gradient at one action, and what else its samples give. The first axis runs over couplings."""

    plain: Floats
    """The model's mean of each term, less the data's."""
    whitened: Floats
    variance: Floats
    """The sampling variance of `whitened`."""
    threshold: Floats
    """The size beyond which an entry of `whitened` is clearly not zero."""
    whitener: Any
    term_means: Floats
    """The mean of each term over the kept fields."""
    deviations: Floats
    """Each kept field's terms less that mean, as [coupling, sample]."""
    field_variance: Floats
    """The variance of phi, for each site."""


def estimate_gradient(terms: Terms, drawn: Draw, data_means: Floats) -> Gradient:
    """Estimate the gradient, with errors from the scatter between chains."""
    chains, _, sites = drawn.kept.shape
    deviations = terms.of(drawn.kept.reshape(-1, sites))
    term_means = deviations.mean(axis=1)
    deviations -= term_means[:, None]
    whitener = terms.whitener(deviations)

    by_chain = drawn.means - data_means
    whitened_by_chain = whitener @ by_chain.T
    variance = whitened_by_chain.var(axis=1, ddof=1) / chains
    errors = np.sqrt(np.maximum(variance, variance[terms.fitted].mean()))
    return Gradient(
        plain=by_chain.mean(axis=0),
        whitened=whitened_by_chain.mean(axis=1),
        variance=variance,
        threshold=-stdtrit(chains - 1, 0.01 / len(terms.fitted)) * errors,
        whitener=whitener,
        term_means=term_means,
        deviations=deviations,
        field_variance=(deviations[terms.places(R)] ** 2).mean(axis=1),
    )


def newton_change(
    terms: Terms, theta: Floats, gradient: Gradient, free: NDArray[np.int64], share: float
) -> Floats:
    """Return this share of the Newton step for the free couplings, kept within the trust region."""
    whitener = gradient.whitener
    step = np.zeros(len(theta))
    whitened_deviations = (whitener[free] @ gradient.deviations).astype(np.float32)
    step[free] = solve_covariance(whitened_deviations, gradient.whitened[free])
    by_site = step.reshape(len(terms.index), -1)
    step = share * (by_site / np.maximum(1, np.linalg.norm(by_site, axis=0) / TRUST_REGION)).ravel()

    # b may fall to zero, and may rise to a little more than double.
    quartic = terms.places(B)
    b = theta[quartic]
    first_b = FIRST_QUARTIC / (gradient.term_means[terms.places(A)] * gradient.field_variance)
    unit = whitener.diagonal()[quartic]
    step[quartic] = np.clip(step[quartic], -b / unit, (b + first_b) / unit)

    change = whitener.T @ step
    for kind in [R, A] if terms.linear else [A]:
        places = terms.places(kind)
        change[places] += share * uniform_change(gradient, places, change)
    return change


def solve_covariance(deviations: Reals, gradient: Floats) -> Floats:
    """Solve (C + ridge) y = gradient by conjugate gradients, where C is the covariance of the deviations.

    With few samples, the ridge stands in for what their C lacks.
    """
    couplings, samples = deviations.shape
    ridge = couplings / (couplings + samples)

    def multiply(vector: Floats) -> Floats:
        return deviations @ (vector.astype(np.float32) @ deviations) / samples + ridge * vector

    return cg(LinearOperator((couplings, couplings), multiply, dtype=float), gradient, rtol=0.03, maxiter=30)[
        0
    ]


def uniform_change(gradient: Gradient, places: NDArray[np.int64], change: Floats) -> float:
    """Return what to add to all these couplings alike, on top of `change`.

    Whitening by neighbours hides a mode of the whole lattice, so that mode gets a Newton step of its own.
    """
    total = gradient.deviations[places].sum(axis=0)
    remaining = gradient.plain[places].sum() - np.mean(total * (change @ gradient.deviations))
    width = total.std()
    return float(np.clip(remaining / width, -TRUST_REGION, TRUST_REGION) / width)
