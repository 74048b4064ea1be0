"""The strength of periodic patterns in a configuration, which a pilot watches for slow changes."""

import math
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.lattice import Shape
from latticebench.sampling.model import Series

AMPLITUDE = 8  # A wave is rounded to whole numbers up to this, whose sums are the same in any order.


class Wave(NamedTuple):
    """A pattern with so many turns from row to row and from column to column, in s or in its square."""

    down: float
    right: float
    squared: bool = False


@lru_cache(maxsize=4)
def patterns(wave: Wave, shape: Shape) -> NDArray[Any]:
    """Return [site, pattern] for the nearest waves that fit. Their total power ignores where a wall lies."""
    row, column = np.indices(shape).reshape(2, -1)
    downs, rights = (
        sorted({math.floor(turns * side + 1e-6) / side, math.ceil(turns * side - 1e-6) / side})
        for turns, side in zip((wave.down, wave.right), shape, strict=True)
    )
    angles = [2 * np.pi * (down * row + right * column) for down, right in product(downs, rights)]
    rounded = (np.rint(AMPLITUDE * part(angle)) for angle in angles for part in (np.cos, np.sin))
    exact_type = np.float32 if AMPLITUDE * len(row) <= 2**24 else np.float64
    return np.array([pattern for pattern in rounded if pattern.any()], exact_type).T


def wave_amplitudes(waves: tuple[Wave, ...], shape: Shape, values: NDArray[Any]) -> Series:
    """Measure each wave, per site, in values[sample, component, site]."""
    if not waves:
        return {}
    sites = values.shape[-1]
    rows = values.reshape(-1, sites).astype(np.float32, copy=False)
    series = {}
    for wave in waves:
        parts = (rows * rows if wave.squared else rows) @ patterns(wave, shape)
        power = np.square(parts, dtype=np.float64).reshape(len(values), -1).sum(axis=1)
        name = f"order of the {'squares' if wave.squared else 'spins'} at ({wave.down:.2g}, {wave.right:.2g})"
        series[name] = np.sqrt(power) / (AMPLITUDE * sites)
    return series
