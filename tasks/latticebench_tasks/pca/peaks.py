"""Tc from where the second component peaks, extrapolated against 1/L."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from latticebench.experiment import Metric
from latticebench.statistics.autocorrelation import Floats

SHOULDER = 0.7
DEGREE = 4
RESAMPLES = 200


class Curve(NamedTuple):
    temperatures: Floats
    values: Floats
    errors: Floats


def summit(curve: Curve, values: Floats) -> float:
    """Where a polynomial through the top of the curve peaks, or NaN if that is at an edge.

    Points count by how far they stand above a share of the maximum. The fitted range so narrows with
    the peak, and what the polynomial misses of its shape shrinks as 1/L, which the extrapolation removes.
    """
    top, (temperatures, _, errors) = int(values.argmax()), curve
    if top in (0, len(values) - 1):
        return np.nan
    standing = np.maximum(values / values[top] - SHOULDER, 0)
    standing[top - 1 : top + 2] += 1e-3
    gaps = np.flatnonzero(standing == 0)
    near = slice(gaps[gaps < top].max(initial=-1) + 1, gaps[gaps > top].min(initial=len(values)))
    span, count = temperatures[near] - temperatures[top], near.stop - near.start
    degree = 2 if count < 4 else 3 if count < 7 else DEGREE
    scale = np.abs(span).max()
    fit = polynomial.polyfit(span / scale, values[near], degree, w=np.sqrt(standing[near]) / errors[near])
    grid = np.linspace(span[0], span[-1], 4001)
    best = int(polynomial.polyval(grid / scale, fit).argmax())
    return float(temperatures[top] + grid[best]) if 0 < best < len(grid) - 1 else np.nan


def locate(curve: Curve, generator: np.random.Generator) -> Floats:
    """The peak, and then the peaks of curves resampled within the errors."""
    noise = generator.normal(size=(RESAMPLES, len(curve.values))) * curve.errors
    return np.array([summit(curve, values) for values in [curve.values, *(curve.values + noise)]])


def estimate(peaks: Floats) -> Metric:
    """NaN unless nineteen resampled curves in twenty peak inside the scan too."""
    if np.isnan(peaks[0]) or np.isnan(peaks).mean() > 0.05:
        return Metric(np.nan, np.nan)
    return Metric(float(peaks[0]), float(np.nanstd(peaks[1:], ddof=1)))


def extrapolate(sizes: list[int], peaks: Floats) -> tuple[Metric, float]:
    """The intercept at 1/L = 0 of a weighted line through peaks[size, resample], and its slope."""
    whole = peaks[:, ~np.isnan(peaks).any(axis=0)]
    weights = 1 / np.maximum(whole[:, 1:].std(axis=1), 1e-6 * whole[:, 0])
    intercepts, slopes = polynomial.polyfit(1 / np.array(sizes), whole, 1, w=weights)
    return estimate(intercepts), float(slopes[0])
