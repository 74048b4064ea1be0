"""Tc from where some quantity peaks on each size, extrapolated against 1/L."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial import polynomial

from latticebench.checks import Check, Status
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric

CHECK_NAME = "critical temperature"
SHOULDER = 0.6  # The share of the maximum above which points are fitted.
SHOULDERS = (0.54, 0.68)  # The range of it that enters the error.
LOOSEST = 0.05  # The largest error of Tc, over Tc, that is worth reporting.
DEGREE = 5
RESAMPLES = 200
LEAST_FALL = 3  # In errors, from a peak to each end of the scan. Noise alone makes smaller ones.
BEND = 0.1


class Curve(NamedTuple):
    betas: Floats
    """1 / T, in order."""
    values: Floats
    errors: Floats


def summit(curve: Curve, values: Floats, shoulder: float) -> float:
    """Return the 1/T at which a polynomial through the top of the curve peaks, or NaN if that is at an edge.

    Points count by how far they stand above `shoulder` times the maximum. The fitted range so narrows
    with the peak, and what the polynomial misses of its shape shrinks as 1/L, which extrapolation removes.
    """
    top = int(values.argmax())
    if top in (0, len(values) - 1):
        return np.nan
    standing = np.maximum(values / values[top] - shoulder, 0)
    standing[top - 1 : top + 2] += 1e-3
    gaps = np.flatnonzero(standing == 0)
    near = slice(gaps[gaps < top].max(initial=-1) + 1, gaps[gaps > top].min(initial=len(values)))
    span = curve.betas[near] - curve.betas[top]
    degree, scale = min(DEGREE, max(2, len(span) - 2)), np.abs(span).max()
    fit = polynomial.polyfit(
        span / scale, values[near], degree, w=np.sqrt(standing[near]) / curve.errors[near]
    )
    grid = np.linspace(span[0], span[-1], 4001)
    best = int(polynomial.polyval(grid / scale, fit).argmax())
    return float(curve.betas[top] + grid[best]) if 0 < best < len(grid) - 1 else np.nan


def falls(curve: Curve, peak: float) -> float:
    """Return by how many errors the higher end of the curve lies below the points round its peak."""
    top = np.argsort(np.abs(curve.betas - peak))[: 1 + len(curve.betas) // 16]
    errors = np.hypot(curve.errors[[0, -1]], curve.errors[top].mean() / np.sqrt(len(top)))
    return float(((curve.values[top].mean() - curve.values[[0, -1]]) / errors).min())


def locate(curve: Curve, generator: np.random.Generator) -> Floats:
    """Find the peak, and then those of curves resampled within the errors and fitted over other ranges."""
    resampled = generator.normal(curve.values, curve.errors, (RESAMPLES, len(curve.values)))
    others = zip(resampled, generator.uniform(*SHOULDERS, RESAMPLES), strict=True)
    peaks = np.array([summit(curve, curve.values, SHOULDER), *(summit(curve, *other) for other in others)])
    if falls(curve, peaks[0]) < LEAST_FALL:
        return np.nan * peaks
    resolved = np.flatnonzero(curve.values > SHOULDER * curve.values.max())
    if resolved.size <= DEGREE:
        # Too few points show the peak's shape, so it may lie anywhere in the middle half of their spacing.
        spacing = np.abs(np.gradient(curve.betas))[resolved].mean()
        peaks[1:] += spacing * generator.uniform(-0.25, 0.25, RESAMPLES)
    return peaks


def temperature(betas: Floats) -> Metric:
    """Turn a peak and its resamples into a temperature, if nineteen in twenty lie inside the scan."""
    if np.isnan(betas[0]) or np.isnan(betas).mean() > 0.05:
        return Metric(np.nan, np.nan)
    return Metric(float(1 / betas[0]), float(np.nanstd(1 / betas[1:], ddof=1)))


def extrapolate(sizes: list[int], betas: Floats) -> tuple[Metric, float]:
    """Return Tc from a weighted line through betas[size, resample] against 1/L, and the line's slope.

    It is 1/T, the coupling, whose peaks lie on a line. In T they bend, and a line falls short of Tc.
    On small lattices 1/T bends a little too, so BEND times that shortfall joins the error.
    """
    whole = betas[:, ~np.isnan(betas).any(axis=0)]
    weights = 1 / np.maximum(whole[:, 1:].std(axis=1), 1e-6 * whole[:, 0])
    intercepts, slopes = polynomial.polyfit(1 / np.array(sizes), whole, 1, w=weights)
    critical, error = temperature(intercepts)
    other = polynomial.polyfit(1 / np.array(sizes), 1 / whole[:, 0], 1, w=weights)[0]
    return Metric(critical, float(np.hypot(error, BEND * (critical - other)))), float(slopes[0])


def extrapolate_peaks(
    table: pd.DataFrame, column: str, seed: int
) -> tuple[pd.DataFrame, Metric | None, Check]:
    """Return each size's peak of a column, Tc if they allow one, and a check that says why if not."""
    generator, resampled = np.random.default_rng(seed), {}
    for size, rows in table.reindex(columns=["size", "temperature", column, f"{column}_err"]).groupby("size"):
        _, temperatures, values, errors = rows.to_numpy().T
        if len(rows) >= 3 and rows.notna().all(axis=None) and values.max() > 0:
            curve = Curve(1 / temperatures, values, np.maximum(errors, 1e-9 * values.max()))
            resampled[size] = locate(curve, generator)
    listed = [(size, *temperature(betas)) for size, betas in resampled.items()]
    peaks = pd.DataFrame(listed, columns=["size", "peak_temperature", "peak_temperature_err"])
    at_edge = ", ".join(map(str, peaks["size"][peaks.peak_temperature.isna()]))

    def none(status: Status, reason: str) -> tuple[pd.DataFrame, None, Check]:
        return peaks, None, Check(CHECK_NAME, status, reason)

    if table["size"].nunique() == 1:
        return none(Status.UNSUPPORTED, "a single size cannot be extrapolated: give two or more")
    if len(peaks) < table["size"].nunique():
        return none(
            Status.UNSUPPORTED,
            "each size needs three or more known temperatures, with several samples at each",
        )
    if at_edge:
        return none(Status.INCONCLUSIVE, f"the peak for L = {at_edge} is at or near the edge of the scan")
    critical, slope = extrapolate(list(resampled), np.array(list(resampled.values())))
    if not critical.error < LOOSEST * critical.value:
        return none(Status.INCONCLUSIVE, "the scan is too coarse or too noisy to place the peaks")
    peaks["fitted_peak_temperature"] = 1 / (1 / critical.value + slope / peaks["size"])
    return peaks, critical, Check(CHECK_NAME, Status.PASS, "every peak is inside the scan")
