"""Blume-Capel's transition: a crossing where it is continuous, and a jump where it is of first order."""

import math

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

from latticebench.checks import Check, Status
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric, with_error
from latticebench_tasks.pca.findings import LEAST_SIDE, verdict
from latticebench_tasks.pca.peaks import RESAMPLES

FIRST_ORDER = 0.6  # In T / |J|: Blume-Capel's tricritical point is just above.
TRANSITIONS = {1.0: (1.7027, 0.005), 0.4: (1.9968, 0.0005)}
"""From T / |J| to Blume-Capel's D / |J|, and how near small lattices are asked to come."""
ORDER_EXPONENT = 1 / 8  # The Ising model's beta / nu, which holds all along the continuous line.
COARSE = 0.02  # In D / |J|. On the continuous line, the fall takes several times this.
CLEAR = 3  # Errors by which two curves must differ on each side of their crossing.


def crossing(table: pd.DataFrame, axis: str, seed: int) -> tuple[Metric | None, Check]:
    """Where L^(1/8) <|p1|> / L is the same on the largest lattice as on that nearest half its side.

    The peaks of the second component are broad here: a line through those of small sizes misses by 0.02.
    """
    name, sizes = "crossing of the first component", np.unique(table["size"])
    if len(sizes) == 1:
        return None, Check(name, Status.UNSUPPORTED, "a crossing needs two sizes or more")
    pair = sizes[np.abs(np.log(2 * sizes[:-1] / sizes[-1])).argmin()], sizes[-1]
    small, large = (table[(table["size"] == size) & (table.p1 > 0)].set_index(axis) for size in pair)
    gap = np.log(small.p1 / large.p1) + ORDER_EXPONENT * math.log(pair[0] / pair[1])
    both = pd.DataFrame({"gap": gap, "error": np.hypot(large.p1_err / large.p1, small.p1_err / small.p1)})
    places, gaps, errors = both.reset_index().dropna().to_numpy().T
    if len(places) < 3:
        return None, Check(name, Status.UNSUPPORTED, "the sizes need three or more known points in common")
    ordered, disordered = np.flatnonzero(gaps < -CLEAR * errors), np.flatnonzero(gaps > CLEAR * errors)
    if not (ordered.size and (disordered := disordered[disordered > ordered[0]]).size):
        return None, Check(name, Status.INCONCLUSIVE, "the curves do not clearly cross inside the scan")
    grid = np.linspace(places[ordered[ordered < disordered[0]][-1]], places[disordered[0]], 2001)

    def zero(values: Floats) -> Floats:
        """Also for a noisy curve that crosses several times."""
        return grid[0] + np.ptp(grid) * (values < 0).mean(axis=0)

    resampled = np.random.default_rng(seed).normal(gaps, errors, (RESAMPLES, len(gaps))).T
    found, spread = (
        zero(PchipInterpolator(places, gaps)(grid)),
        zero(PchipInterpolator(places, resampled)(grid)).std(ddof=1),
    )
    coarseness = found - zero(np.interp(grid, places, gaps))
    detail = f"scaled by L^(1/8), the curves of L = {pair[0]} and {pair[1]} cross"
    return Metric(float(found), math.hypot(spread, coarseness)), Check(name, Status.PASS, detail)


def jump(rows: pd.DataFrame) -> tuple[Metric | None, Check]:
    """Where <|p1|> / L falls from 1 to 0 with the crystal field, on one size.

    The ordered phase has two signs, so it has two thirds of the weight at the transition, and its odds
    change by a factor of e in T / N (Borgs and Kotecky, J. Stat. Phys. 61, 79 (1990)).
    """
    name, fields, order = "jump in the first component", rows.crystal_field.to_numpy(), rows.p1.to_numpy()
    ordered, vacant = np.flatnonzero(order > 0.8), np.flatnonzero(order < 0.2)
    if not (ordered.size and vacant.size and ordered[-1] < vacant[0]):
        return None, Check(name, Status.INCONCLUSIVE, "the scan does not reach from order to vacancy")
    top, bottom, width = ordered[-1], vacant[0], rows.temperature.iloc[0] / rows["size"].iloc[0] ** 2
    if (
        fields[bottom] - fields[top] > max(COARSE * abs(rows.coupling.iloc[0]), 16 * width)
        and bottom - top < 4
    ):
        return None, Check(name, Status.INCONCLUSIVE, "the scan is too coarse to tell a jump from a slope")
    between = np.arange(top, bottom + 1)
    best = between[np.abs(order[between] - 0.55).argmin()]
    found = Metric((fields[top] + fields[bottom]) / 2, (fields[bottom] - fields[top]) / math.sqrt(12))
    if 0.1 < (share := order[best]) < 0.9:
        # Neither phase has an order of just 1 or 0, which the error allows for.
        blur = math.hypot(rows.p1_err.iloc[best], order[-1], 1 - order[0]) / (share * (1 - share))
        found = Metric(fields[best] + width * math.log(share / (1 - share) / 2), width * blur)
    detail = "<|p1|> / L falls from " + " to ".join(
        f"{order[n]:.2f} at D = {fields[n]:g}" for n in (top, bottom)
    )
    return Metric(*map(float, found)), verdict(name, fields[bottom - 1] - fields[top + 1] < 8 * width, detail)


def first_order(table: pd.DataFrame, axis: str) -> bool:
    return axis == "crystal_field" and bool((table.temperature <= FIRST_ORDER * table.coupling.abs()).all())


def known_transition(table: pd.DataFrame) -> tuple[float, float] | None:
    """Blume-Capel's D at this scan's temperature, and the allowance, if it is known."""
    scale = abs(table.coupling.iloc[0])
    for temperature, (field, allowance) in TRANSITIONS.items():
        if np.allclose(table.temperature, temperature * scale):
            return field * scale, allowance * scale
    return None


def transition(table: pd.DataFrame, axis: str, seed: int, alarm: float) -> tuple[Metric | None, list[Check]]:
    """Its place if the scan allows one, a check that says why if not, and one against any known place."""
    coupling, sizes = table.coupling.iloc[0], table["size"].unique()
    held = table.reindex(columns=["temperature", "crystal_field"]).drop(columns=axis).squeeze(axis=1)
    if held.nunique() > 1 or not coupling or (coupling < 0 and (sizes % 2).any()):
        reason = "that needs a scan of one parameter, on lattices that can order without frustration"
        return None, [Check("transition", Status.UNSUPPORTED, reason)]
    if abrupt := first_order(table, axis):
        critical, check = jump(table[table["size"] == sizes.max()])
    else:
        critical, check = crossing(table, axis, seed)
    known = known_transition(table) if axis == "crystal_field" else None
    if not (critical and known and (sizes.max() if abrupt else sizes.min()) >= LEAST_SIDE):
        return critical, [check]
    near = abs(critical.value - known[0]) <= known[1] - ndtri(alarm / 2) * critical.error
    detail = f"D = {with_error(*critical)} against {known[0]:g}, allowing {known[1]:g} for the finite sizes"
    return critical, [check, verdict("the known transition", near, detail)]
