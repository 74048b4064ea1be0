"""Tc from the crossing of Binder cumulants, and exponents from finite-size scaling there.

K. Binder, Z. Phys. B 43, 119 (1981). At Tc the cumulant is U* + c L^-w, where the model knows w.
"""

import numpy as np
from numpy.polynomial import polynomial

from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric
from latticebench.statistics.weights import jackknife_error
from latticebench_tasks.reweight.histograms import Histograms, Reweighted

CORRECTION_PRIOR = 0.15  # A few sizes barely determine c, so it has a prior of this width about zero.
SEARCH_POINTS = 241
NODES = np.linspace(-1, 1, 5)
"""The temperatures about the crossing through which a polynomial is laid, in units of its reach."""
NAMES = ("critical_temperature", "nu", "gamma_over_nu")

Curve = list[Histograms]
"""The runs of overlapping sources of one size."""


class NoCrossingError(Exception):
    """Its message is the reason why there is no estimate."""


def best_run(runs: Curve, temperature: float) -> Histograms:
    return max(runs, key=lambda run: run.at(np.array([temperature])).ess[0]) if len(runs) > 1 else runs[0]


def rough_crossing(small: Curve, large: Curve, scale: float) -> float:
    """Find where the larger lattice's cumulant passes from clearly above the smaller's to clearly below."""
    for one, other in ((one, other) for one in small for other in large):
        margin = 2 / (one.model.rows * scale)
        high = min(one.betas[0], other.betas[0]) + margin
        low = max(one.betas[-1], other.betas[-1]) - margin
        grid = 1 / np.linspace(high, max(low, high / 10), SEARCH_POINTS)
        first, second = one.at(grid), other.at(grid)
        usable = first.trusted & second.trusted
        gap = (second.estimates["binder"][0] - first.estimates["binder"][0])[usable]
        score = gap / np.hypot(first.errors["binder"], second.errors["binder"])[usable]
        above, below = np.flatnonzero(score > 2), np.flatnonzero(score < -2)
        if above.size and (below > above[0]).any():
            first_below = below[below > above[0]][0]
            between = slice(above[above < first_below][-1], first_below)
            return float(grid[usable][between][np.abs(gap[between]).argmin()])
    raise NoCrossingError("the Binder cumulants do not clearly cross within the trusted temperatures")


def polynomials(found: Reweighted) -> Floats:
    """Fit the cumulant and ln <m^2> through the nodes: [(U, ln m^2), power, 1 + block]."""
    return np.array(
        [polynomial.polyfit(NODES, found.estimates[name].T, 4) for name in ("binder", "log_square")]
    )


def solve(sizes: Floats, power: float, curves: Floats, errors: Floats, prior: float = 0.0) -> Floats:
    """Return Tc on the scale of NODES, nu and gamma/nu, from polynomials curves[(U, ln m^2), power, size]."""
    binder, log_square = curves
    binder_error, slope_error, square_error = errors
    slope = polynomial.polyder(binder)
    place = 0.0
    for _ in range(4):  # Gauss-Newton steps for Tc, U* and c.
        design = np.column_stack([polynomial.polyval(place, slope), -np.ones(len(sizes)), -(sizes**-power)])
        design = np.vstack([design / binder_error[:, None], [0, 0, 1 / CORRECTION_PRIOR]])
        wanted = np.append(-polynomial.polyval(place, binder) / binder_error, prior / CORRECTION_PRIOR)
        place += np.linalg.lstsq(design, wanted)[0][0]

    def exponent(logs: Floats, error: Floats) -> float:
        return polynomial.polyfit(np.log(sizes), logs, 1, w=1 / error)[1]

    nu = 1 / exponent(np.log(np.abs(polynomial.polyval(place, slope))), slope_error)
    gamma_over_nu = 2 + exponent(polynomial.polyval(place, log_square), square_error)
    return np.array([place, nu, gamma_over_nu])


def critical_point(curves: list[Curve]) -> dict[str, Metric]:
    """Estimate Tc and the exponents from curves in order of size, or raise `NoCrossingError`."""
    model = curves[0][0].model
    sizes = np.array([runs[0].model.rows for runs in curves], float)
    power = model.binder_correction
    if power is None or curves[0][0].axis != "temperature":
        raise NoCrossingError(
            "that needs a scan in temperature of a model whose Binder cumulant is known to cross"
        )
    held = {tuple(runs[0].model.replace(temperature=1).parameters.values()) for runs in curves}
    if len(held) > 1:
        raise NoCrossingError("a Binder crossing needs one value of each parameter but the temperature")
    if len(sizes) == 1:
        raise NoCrossingError("a single size has no Binder crossing: give two or more")
    centre = rough_crossing(curves[0], curves[-1], model.energy_scale)
    reach = 0.5 * model.energy_scale / sizes[-1]
    for _ in range(3):
        runs = [best_run(curve, centre) for curve in curves]
        found = [run.at(centre + reach * NODES) for run in runs]
        weak = [size for size, one in zip(sizes, found, strict=True) if not one.trusted[len(NODES) // 2]]
        if weak:
            raise NoCrossingError(f"L = {weak[0]:g} is not trusted at the crossing, near T = {centre:.4g}")
        fits = list(map(polynomials, found))
        whole = np.stack([fit[..., 0] for fit in fits], axis=-1)
        # These are the errors of U, of the logarithm of its slope, and of ln <m^2>.
        at_centre = [np.column_stack([fit[0, 0], fit[0, 1] / fit[0, 1, 0], fit[1, 0]]) for fit in fits]
        errors = np.array(list(map(jackknife_error, at_centre))).T
        best = solve(sizes, power, whole, errors)
        if abs(best[0]) <= 1:
            break
        centre += reach * np.clip(best[0], -2, 2)
    else:
        raise NoCrossingError("the sizes' Binder cumulants do not meet at one temperature")
    # The sizes are independent, so their jackknife variances add, along with that from the prior.
    variance = (solve(sizes, power, whole, errors, CORRECTION_PRIOR) - best) ** 2
    for number, (run, fit) in enumerate(zip(runs, fits, strict=True)):
        varied, estimates = whole.copy(), []
        for block in range(fit.shape[-1]):
            varied[..., number] = fit[..., block]
            estimates.append(solve(sizes, power, varied, errors))
        variance += (run.widening * jackknife_error(np.array(estimates))) ** 2
    values = best * [reach, 1, 1] + [centre, 0, 0]
    spreads = np.sqrt(variance) * [reach, 1, 1]
    return {
        name: Metric(float(value), float(spread))
        for name, value, spread in zip(NAMES, values, spreads, strict=True)
    }
