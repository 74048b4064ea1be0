"""Tc from the crossing of Binder cumulants, and exponents from finite-size scaling there.

K. Binder, Z. Phys. B 43, 119 (1981).
"""

import numpy as np
from numpy.polynomial import polynomial

from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric
from latticebench.statistics.weights import jackknife_error
from latticebench_tasks.reweight.histograms import Histograms

# At Tc the cumulant is U* + c L^-1.75. A few sizes barely determine c, so it has a prior about zero.
CORRECTION_EXPONENT = 1.75
CORRECTION_PRIOR = 0.15
SEARCH_POINTS = 241
NODES = np.linspace(-1, 1, 5)
NAMES = ("critical_temperature", "nu", "gamma_over_nu")


class NoCrossingError(Exception):
    """Carries the reason why there is no estimate."""


def best_run(runs: list[Histograms], temperature: float) -> Histograms:
    return max(runs, key=lambda run: run.at(np.array([temperature])).ess[0]) if len(runs) > 1 else runs[0]


def rough_crossing(small: list[Histograms], large: list[Histograms]) -> float:
    """Where the larger lattice's cumulant passes from clearly above the smaller's to clearly below."""
    for one, other in ((one, other) for one in small for other in large):
        margin = 2 / (one.model.rows * abs(one.model.coupling))
        high, low = min(one.betas[0], other.betas[0]) + margin, max(one.betas[-1], other.betas[-1]) - margin
        grid = 1 / np.linspace(high, max(low, high / 10), SEARCH_POINTS)
        first, second = one.at(grid), other.at(grid)
        usable = first.trusted & second.trusted
        gap = (second.estimates["binder"][0] - first.estimates["binder"][0])[usable]
        score = gap / np.hypot(first.errors["binder"], second.errors["binder"])[usable]
        above, below = np.flatnonzero(score > 2), np.flatnonzero(score < -2)
        if above.size and (below := below[below > above[0]]).size:
            between = slice(above[above < below[0]][-1], below[0])
            return float(grid[usable][between][np.abs(gap[between]).argmin()])
    raise NoCrossingError("the Binder cumulants do not clearly cross within the trusted temperatures")


def solve(sizes: Floats, curves: Floats, errors: Floats, prior: float) -> Floats:
    """Tc on the scale of NODES, nu and gamma/nu, from polynomials curves[(U, ln m^2), power, size]."""
    (binder, log_square), (binder_error, slope_error, square_error) = curves, errors
    slope, correction, place = polynomial.polyder(binder), sizes**-CORRECTION_EXPONENT, 0.0
    for _ in range(4):
        design = np.column_stack([polynomial.polyval(place, slope), -np.ones(len(sizes)), -correction])
        design = np.vstack([design / binder_error[:, None], [0, 0, 1 / CORRECTION_PRIOR]])
        wanted = np.append(-polynomial.polyval(place, binder) / binder_error, prior / CORRECTION_PRIOR)
        place += np.linalg.lstsq(design, wanted)[0][0]

    def exponent(logs: Floats, error: Floats) -> float:
        return polynomial.polyfit(np.log(sizes), logs, 1, w=1 / error)[1]

    steepness = np.log(np.abs(polynomial.polyval(place, slope)))
    return np.array(
        [
            place,
            1 / exponent(steepness, slope_error),
            2 + exponent(polynomial.polyval(place, log_square), square_error),
        ]
    )


def critical_point(by_size: dict[int, list[Histograms]]) -> dict[str, Metric]:
    sizes, coupling = sorted(by_size), next(iter(by_size.values()))[0].model.coupling
    if len(sizes) == 1:
        raise NoCrossingError("a single size has no Binder crossing: give two or more")
    if coupling <= 0:
        raise NoCrossingError("the magnetisation is an order parameter only for J > 0")
    centre, reach = rough_crossing(by_size[sizes[0]], by_size[sizes[-1]]), 0.5 * coupling / sizes[-1]
    for _ in range(3):
        runs = [best_run(by_size[size], centre) for size in sizes]
        found = [run.at(centre + reach * NODES) for run in runs]
        if weak := [size for size, one in zip(sizes, found, strict=True) if not one.trusted[len(NODES) // 2]]:
            raise NoCrossingError(f"L = {weak[0]} is not trusted at the crossing, near T = {centre:.4g}")
        # For each size, [(U, ln m^2), power, 1 + block].
        fits = [
            np.array(
                [polynomial.polyfit(NODES, one.estimates[name].T, 4) for name in ("binder", "log_square")]
            )
            for one in found
        ]
        curves = np.stack([fit[..., 0] for fit in fits], axis=-1)
        errors = np.array(
            [
                jackknife_error(np.column_stack([fit[0, 0], fit[0, 1] / fit[0, 1, 0], fit[1, 0]]))
                for fit in fits
            ]
        ).T
        if abs((best := solve(np.array(sizes, float), curves, errors, 0))[0]) <= 1:
            break
        centre += reach * np.clip(best[0], -2, 2)
    else:
        raise NoCrossingError("the sizes' Binder cumulants do not meet at one temperature")

    # The sizes are independent, so their jackknife variances add, along with that from the prior.
    variance = (solve(np.array(sizes, float), curves, errors, CORRECTION_PRIOR) - best) ** 2
    for n, fit in enumerate(fits):
        varied, estimates = curves.copy(), []
        for block in range(fit.shape[-1]):
            varied[..., n] = fit[..., block]
            estimates.append(solve(np.array(sizes, float), varied, errors, 0))
        variance += (runs[n].widening * jackknife_error(np.array(estimates))) ** 2
    values, spreads = best * [reach, 1, 1] + [centre, 0, 0], np.sqrt(variance) * [reach, 1, 1]
    return {
        name: Metric(float(value), float(spread))
        for name, value, spread in zip(NAMES, values, spreads, strict=True)
    }
