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
    """With the error of Maritz and Jarrett, J. Am. Stat. Assoc. 73, 194 (1978)."""
    with np.errstate(invalid="ignore"):
        return Metric(float(np.median(values)), float(mjci(values, 0.5)[0]) if len(values) > 3 else math.nan)


def describe(stack: RbmStack, layers: list[Layer], size: int) -> list[dict[str, Any]]:
    spins, rows = bits.unpack(layers[0].rows.held_out, size, size), []
    pattern = geometry.ground_state(spins)
    each = zip(layers, stack.machines, geometry.pictures(stack), stack.coarse_grain(spins), strict=True)
    for number, (layer, machine, fields, hidden) in enumerate(each, 1):
        row = {"layer": number, "units": len(fields)}
        estimates = {
            "locality": median_of(geometry.localities(fields)),
            "radius": median_of(geometry.radii(fields)),
            "majority_agreement": mean_of(
                geometry.majority_agreement(fields * pattern, spins * pattern, hidden)
            ),
            "pseudo_likelihood": mean_of(layer.pseudo_likelihood(machine, SITES_IN_A_SCORE)),
        }
        columns = {
            name + end: x
            for name, pair in estimates.items()
            for end, x in zip(("", "_err"), pair, strict=True)
        }
        rows.append(
            row | columns | {"coverage": geometry.coverage(fields), "spacing": geometry.spacing(fields)}
        )
    return rows
