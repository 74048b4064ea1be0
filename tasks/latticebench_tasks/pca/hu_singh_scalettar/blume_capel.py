"""Blume-Capel's transition: a crossing where it is continuous, and a jump where it is of first order."""

import math

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Outcome
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric, with_error
from latticebench_tasks.pca.hu_singh_scalettar.patterns import LEAST_SIDE, verdict
from latticebench_tasks.pca.tables import Curves, found_notes
from latticebench_tasks.shared.peaks import RESAMPLES
from latticebench_tasks.shared.scans import ScanTable

FIRST_ORDER = 0.6  # In T / |J|: Blume-Capel's tricritical point is just above.
TRANSITIONS = {1.0: (1.7027, 0.005), 0.4: (1.9968, 0.0005)}
"""From T / |J| to Blume-Capel's D / |J|, and how near small lattices are asked to come."""
ORDER_EXPONENT = 1 / 8  # The Ising model's beta / nu, which holds all along the continuous line.
COARSE = 0.02  # In D / |J|. On the continuous line, the fall takes several times this.
CLEAR = 3  # Errors by which two curves must differ on each side of their crossing.


def crossing(table: pd.DataFrame, axis: str, seed: int) -> tuple[Metric | None, Check]:
    """Find where L^(1/8) <|p1|> / L is the same on the largest lattice as on that nearest half its side.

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
    disordered = disordered[disordered > ordered.min(initial=len(gaps))]
    if not disordered.size:
        return None, Check(name, Status.INCONCLUSIVE, "the curves do not clearly cross inside the scan")
    grid = np.linspace(places[ordered[ordered < disordered[0]][-1]], places[disordered[0]], 2001)

    def zero(values: Floats) -> Floats:
        """Place the zero by the share of the grid that is below it, which also suits a noisy curve."""
        return grid[0] + np.ptp(grid) * (values < 0).mean(axis=0)

    resampled = np.random.default_rng(seed).normal(gaps, errors, (RESAMPLES, len(gaps))).T
    found = zero(PchipInterpolator(places, gaps)(grid))
    spread = zero(PchipInterpolator(places, resampled)(grid)).std(ddof=1)
    coarseness = found - zero(np.interp(grid, places, gaps))
    detail = f"scaled by L^(1/8), the curves of L = {pair[0]} and {pair[1]} cross"
    return Metric(float(found), math.hypot(spread, coarseness)), Check(name, Status.PASS, detail)


def jump(rows: pd.DataFrame) -> tuple[Metric | None, Check]:
    """Find where <|p1|> / L falls from 1 to 0 with the crystal field, on one size.

    The ordered phase has two signs, so it has two thirds of the weight at the transition, and its odds
    change by a factor of e in T / N (Borgs and Kotecky, J. Stat. Phys. 61, 79 (1990)).
    """
    name = "jump in the first component"
    fields, order = rows.crystal_field.to_numpy(), rows.p1.to_numpy()
    ordered, vacant = np.flatnonzero(order > 0.8), np.flatnonzero(order < 0.2)
    if not (ordered.size and vacant.size and ordered[-1] < vacant[0]):
        return None, Check(name, Status.INCONCLUSIVE, "the scan does not reach from order to vacancy")
    top, bottom = ordered[-1], vacant[0]
    width = rows.temperature.iloc[0] / rows["size"].iloc[0] ** 2
    if (
        fields[bottom] - fields[top] > max(COARSE * abs(rows.coupling.iloc[0]), 16 * width)
        and bottom - top < 4
    ):
        return None, Check(name, Status.INCONCLUSIVE, "the scan is too coarse to tell a jump from a slope")
    between = np.arange(top, bottom + 1)
    best = between[np.abs(order[between] - 0.55).argmin()]
    found = Metric((fields[top] + fields[bottom]) / 2, (fields[bottom] - fields[top]) / math.sqrt(12))
    share = order[best]
    if 0.1 < share < 0.9:
        # Neither phase has an order of just 1 or 0, which the error allows for.
        blur = math.hypot(rows.p1_err.iloc[best], order[-1], 1 - order[0]) / (share * (1 - share))
        found = Metric(fields[best] + width * math.log(share / (1 - share) / 2), width * blur)
    detail = "<|p1|> / L falls from " + " to ".join(
        f"{order[n]:.2f} at D = {fields[n]:g}" for n in (top, bottom)
    )
    return Metric(*map(float, found)), verdict(name, fields[bottom - 1] - fields[top + 1] < 8 * width, detail)


def first_order(scan: ScanTable) -> bool:
    table = scan.table
    return scan.axis == "crystal_field" and bool(
        (table.temperature <= FIRST_ORDER * table.coupling.abs()).all()
    )


def known_transition(scan: ScanTable) -> tuple[float, float] | None:
    """Return D at the temperature of a scan in D, and the allowance for small lattices, if D is known."""
    scale = abs(scan.table.coupling.iloc[0])
    for temperature, (field, allowance) in TRANSITIONS.items():
        if (
            scan.axis == "crystal_field"
            and not scan.varied
            and np.allclose(scan.table.temperature, temperature * scale)
        ):
            return field * scale, allowance * scale
    return None


def known_place(scan: ScanTable) -> float | None:
    known = known_transition(scan)
    return known[0] if known else None


def scaled_curve(scan: ScanTable) -> Curves:
    """Add the first component, scaled so that the sizes cross where the transition is continuous."""
    table = scan.table
    if table["size"].nunique() == 1 or first_order(scan):
        return {}
    factor = table["size"] ** ORDER_EXPONENT
    table["scaled"], table["scaled_err"] = table.p1 * factor, table.p1_err * factor
    return {"scaled": ("First component, scaled", r"$L^{1/8} \langle|p_1|\rangle$ / L")}


def transition(scan: ScanTable, seed: int) -> Outcome:
    """Place the transition if the scan allows, say why if not, and check it against any known place."""
    table = scan.table
    coupling, sizes = table.coupling.iloc[0], table["size"].unique()
    if scan.varied or scan.axis == "coupling" or not coupling or (coupling < 0 and (sizes % 2).any()):
        reason = "that needs a scan of T or D alone, on lattices that can order without frustration"
        critical, check = None, Check("transition", Status.UNSUPPORTED, reason)
    elif first_order(scan):
        sizes = sizes.max(keepdims=True)
        critical, check = jump(table[table["size"] == sizes[0]])
    else:
        critical, check = crossing(table, scan.axis, seed)
    if critical is None:
        return Outcome({}, [check], notes=[f"No transition: {check.detail}."])
    checks, known = [check], known_transition(scan)
    if known and sizes.min() >= LEAST_SIDE:
        field, allowance = known
        near = abs(critical.value - field) <= allowance - ndtri(FALSE_ALARM_RATE / 2) * critical.error
        detail = f"D = {with_error(*critical)} against {field:g}, allowing {allowance:g} for the finite sizes"
        checks.append(verdict("the known transition", near, detail))
    return Outcome({}, checks, {f"critical_{scan.axis}": critical}, notes=found_notes(checks))
