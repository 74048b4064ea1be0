"""P-values that stay valid for rare events, skewed statistics and correlated samples."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr

from latticebench.statistics.autocorrelation import Floats, Mean


def student(mean: Mean) -> float:
    """Return the two-sided p-value of Student's t-test, for a symmetric statistic of true mean zero."""
    if not (mean.value and mean.freedom):
        return 1.0
    if not mean.error:
        return 0.0
    return float(2 * stdtr(mean.freedom, -abs(mean.value) / mean.error))


def rate(deviations: Floats, probabilities: Floats, excess: float) -> float:
    """Return Cramer's rate function.

    The chance that n draws of `deviations` average `excess` > 0 or more is near exp(-n rate).
    """
    top = deviations.max()
    if excess >= top:
        return math.inf

    def weights(tilt: float) -> Floats:
        return probabilities * np.exp(tilt * (deviations - top))

    def shortfall(tilt: float) -> float:
        tilted = weights(tilt)
        return float(tilted @ deviations / tilted.sum()) - excess

    # Find the exponential tilt of the distribution that makes `excess` its mean.
    high = 1 / top
    while shortfall(high) < 0:
        high *= 4
    tilt = brentq(shortfall, 0, high, xtol=1e-300, rtol=1e-6) if shortfall(0) < 0 else 0.0
    return max(0.0, tilt * (excess - top) - math.log(weights(tilt).sum()))


def likelihood_ratio(values: Floats, probabilities: Floats, observed: Mean, samples: int) -> float:
    """Return the two-sided p-value for the mean of a statistic whose exact distribution is known.

    The exact distribution supplies the shape of the tail, and the data only the number of effective
    samples. One smallest step of the statistic is forgiven, which makes it safe on a discrete one.
    """
    effective = samples / observed.inflation
    deviations = values - probabilities @ values
    difference = observed.value - probabilities @ values
    rounding = 1e-12 * np.abs(values).max()
    steps = np.abs(values - values[probabilities.argmax()])
    steps = steps[steps > rounding]
    excess = abs(difference) - rounding - (steps.min() / effective if steps.size else 0)
    if excess <= 0:
        return 1.0
    score = math.sqrt(2 * effective * rate(np.sign(difference) * deviations, probabilities, excess))
    return float(2 * stdtr(observed.freedom, -score))


def skewed_student(values: Floats, mean: Mean) -> float:
    """Return the two-sided p-value for a true mean of zero, allowing for the skew of the values.

    The correction is that of P. Hall, J. R. Stat. Soc. B 54, 221 (1992).
    """
    deviations = values - values.mean()
    if not (mean.error and deviations.any()):
        return student(mean)
    squares = deviations * deviations
    skew = (squares @ deviations) / squares.sum() ** 1.5 * math.sqrt(mean.inflation)
    t = mean.value / mean.error
    # The cubic is flat on one side, where it would hide any excess. The plain t is then the lesser evil.
    corrected = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    return student(mean._replace(value=max(abs(corrected), abs(t) / 2), error=1.0))
