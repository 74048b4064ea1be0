"""The numbers that describe each layer of a stack."""

import math
from typing import Any

import numpy as np
from scipy.stats.mstats import mjci

from latticebench.rbm.stack import RbmStack
from latticebench.sampling import bits
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric
from latticebench_tasks.rbm_rg import geometry
from latticebench_tasks.rbm_rg.layers import SITES_IN_A_SCORE, Layer, mean_of


def median_of(values: Floats) -> Metric:
    """Return the median, with the error of Maritz and Jarrett, J. Am. Stat. Assoc. 73, 194 (1978)."""
    with np.errstate(invalid="ignore"):
        return Metric(float(np.median(values)), float(mjci(values, 0.5)[0]) if len(values) > 3 else math.nan)


def describe(stack: RbmStack, layers: list[Layer], size: int) -> list[dict[str, Any]]:
    """Return a row of measures for each layer, taken on the held-out samples."""
    spins = bits.unpack(layers[0].rows.held_out, size, size)
    pattern = geometry.ground_state(spins)
    rows = []
    by_layer = zip(layers, stack.machines, geometry.pictures(stack), stack.coarse_grain(spins), strict=True)
    for number, (layer, machine, fields, hidden) in enumerate(by_layer, 1):
        agreement = geometry.majority_agreement(fields * pattern, spins * pattern, hidden)
        estimates = {
            "locality": median_of(geometry.localities(fields)),
            "radius": median_of(geometry.radii(fields)),
            "majority_agreement": mean_of(agreement),
            "pseudo_likelihood": mean_of(layer.pseudo_likelihood(machine, SITES_IN_A_SCORE)),
        }
        row: dict[str, Any] = {"layer": number, "units": len(fields)}
        for name, (value, error) in estimates.items():
            row |= {name: value, f"{name}_err": error}
        rows.append(row | {"coverage": geometry.coverage(fields), "spacing": geometry.spacing(fields)})
    return rows
