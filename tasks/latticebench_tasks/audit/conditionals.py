"""Each spin against its exact probability given its four neighbours.

Given the rest of the lattice, the spins of one checkerboard colour are independent, so their counts
are exactly binomial. Edge sites are counted apart, which shows up a wrong boundary.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc, expit, ndtri, stdtr

from latticebench.data.blocks import Block
from latticebench.ising.model import SquareIsing

REGIONS = ("bulk", "bulk", "edge", "edge")
FIELDS = 2 * np.bitwise_count(np.arange(16)).astype(int) - 4
TESTS = len(REGIONS) * len(FIELDS)


def count_neighbourhoods(block: Block) -> NDArray[np.int64]:
    """Count the sites by [region, pattern of the four neighbours, spin down or up]."""
    size = block.size
    y, x = np.indices((size, size))
    region = (y + x) % 2 + 2 * ((np.minimum(y, x) == 0) | (np.maximum(y, x) == size - 1))
    region[np.maximum(y, x) == size - size % 2] = len(REGIONS)  # An odd lattice's seam has no colour.
    counts = np.zeros(32 * (len(REGIONS) + 1), np.int64)
    for spins in block.configurations():
        up = (spins > 0).view(np.uint8)
        code = up + (32 * region).astype(np.uint8)
        for weight, shift, axis in (2, 1, 1), (4, -1, 1), (8, 1, 2), (16, -1, 2):
            code += np.roll(up, shift, axis) * np.uint8(weight)
        counts += np.bincount(code.ravel(), minlength=len(counts))
    return counts.reshape(-1, 16, 2)[: len(REGIONS)]


def worst_neighbourhood(
    model: SquareIsing, counts: NDArray[np.int64], inflation: float, freedom: float
) -> tuple[float, str]:
    """Return the smallest p-value, corrected for the number of tests, and say where it is."""
    tilt = 2 * model.reduced_coupling * FIELDS
    down, up = np.moveaxis(counts / inflation, 2, 0)
    tails = [
        np.where(k > 0, betainc(k + (k == 0), rest + 1, expit(t)), 1)
        for k, rest, t in ((up, down, tilt), (down, up, -tilt))
    ]
    p_values = 2 * stdtr(freedom, ndtri(np.minimum(np.minimum(*tails), 0.5)))
    region, pattern = np.unravel_index(p_values.argmin(), p_values.shape)
    seen = counts[region, pattern]
    detail = (
        f"in the {REGIONS[region]}, with neighbours that sum to {FIELDS[pattern]}, "
        f"{seen[1]} of {seen.sum()} spins are up, against {seen.sum() * expit(tilt[pattern]):.1f} expected"
    )
    return min(1.0, float(p_values.min()) * TESTS), detail


def net_field(
    model: SquareIsing, counts: NDArray[np.int64], inflation: float, freedom: float
) -> tuple[float, str]:
    """Test all the neighbourhoods together, which shows a weak field sooner."""
    chance = expit(2 * model.reduced_coupling * FIELDS)
    by_colour = counts[:2] + counts[2:]
    spins = by_colour.sum(axis=2)
    excess = (by_colour[..., 1] - spins * chance).sum(axis=1)
    variance = spins @ (chance * (1 - chance))
    # The second term under the root is Bernstein's, and guards against rare events.
    score = (np.abs(excess) / np.sqrt(inflation * (variance + np.abs(excess) / 3) + 1e-300)).max()
    detail = f"{excess.sum():+.0f} more spins are up than their neighbours imply"
    return min(1.0, 4 * float(stdtr(freedom, -score))), detail


def by_field(model: SquareIsing, counts: NDArray[np.int64]) -> pd.DataFrame:
    fields = np.unique(FIELDS)
    down, up = np.array([counts[:, field == FIELDS].sum(axis=(0, 1)) for field in fields]).T
    columns = {
        "size": model.rows,
        "temperature": model.temperature,
        "field": fields,
        "spins": up + down,
        "up": up,
    }
    reduced = model.reduced_coupling * fields
    return pd.DataFrame(columns | {"reduced_field": reduced, "probability_exact": expit(2 * reduced)})
