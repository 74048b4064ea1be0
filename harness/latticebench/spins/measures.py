"""The numbers that are taken from each configuration."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.spins.catalogue import NEAREST, Wave
from latticebench.spins.contract import Reals, Spins
from latticebench.spins.model import Model, neighbour
from latticebench.statistics.autocorrelation import Floats

VALUES_IN_CACHE = 2**16
AMPLITUDE = 8  # Of a wave in whole numbers, whose sums are the same in any order.

Series = dict[str, Floats]


def wave_patterns(model: Model, wave: Wave) -> list[Floats]:
    """The nearest waves that fit the lattice. Their total power is the same wherever a domain wall lies."""
    row, column = np.divmod(np.arange(model.sites), model.columns)
    down, right = (
        sorted({math.floor(turns * side + 1e-6) / side, math.ceil(turns * side - 1e-6) / side})
        for turns, side in [(wave.down, model.rows), (wave.right, model.columns)]
    )
    angles = [2 * np.pi * (k * row + q * column) for k, q in product(down, right)]
    patterns = (np.rint(AMPLITUDE * part(angle)) for angle in angles for part in (np.cos, np.sin))
    return [pattern for pattern in patterns if pattern.any()]


def in_pieces(measure: Callable[[Any], Series], rows: NDArray[Any]) -> Series:
    """A few rows at a time, so that they stay in cache."""
    step = 1 + VALUES_IN_CACHE // rows[0].size
    pieces = [measure(rows[first : first + step]) for first in range(0, len(rows), step)]
    return {name: np.concatenate([piece[name] for piece in pieces], dtype=np.float64) for name in pieces[0]}


@dataclass(frozen=True)
class Measures:
    """Each series is per site. Besides the energy and magnetisation they are the model's slow orders."""

    model: Model

    @cached_property
    def patterns(self) -> list[NDArray[Any]]:
        exact = np.float32 if AMPLITUDE * self.model.sites <= 2**24 else np.float64
        return [np.array(wave_patterns(self.model, wave), exact).T for wave in self.model.description.waves]

    def orders(self, values: NDArray[Any]) -> Series:
        """From values[sample, component, site]."""
        found, rows = {}, values.reshape(-1, self.model.sites)
        powers = {wave.power for wave in self.model.description.waves}
        raised = {
            power: (rows if power == 1 else rows * rows).astype(np.float32, copy=False) for power in powers
        }
        for wave, patterns in zip(self.model.description.waves, self.patterns, strict=True):
            parts = (raised[wave.power] @ patterns).astype(np.float64).reshape(len(values), -1)
            name = "occupancy" if wave == (0, 0, 2) else f"order at ({wave.down:.2g}, {wave.right:.2g})"
            found[name] = np.sqrt((parts * parts).sum(axis=1)) / (AMPLITUDE * self.model.sites)
        return found

    def of_spins(self, spins: Spins, sums: NDArray[np.int64] | None = None) -> Series:
        """From [sample, site], and their sums if those are known."""
        model = self.model
        sums = model.sums(spins.reshape(-1, model.rows, model.columns)) if sums is None else sums
        basics = {
            "energy": model.energy(sums),
            "magnetization": spins.sum(axis=1, dtype=np.int32) / model.sites,
        }
        return basics | in_pieces(self.orders, spins[:, None])

    def of_vectors(self, vectors: Reals) -> Series:
        """From [sample, (cos, sin), site]."""
        return in_pieces(self._of_vectors, vectors)

    def _of_vectors(self, vectors: Reals) -> Series:
        """`imbalance` is (J/T) torque^2 - s . field, whose mean is 0 by an integration by parts."""
        model, sign = self.model, math.copysign(1, self.model.coupling)
        spins = vectors.reshape(-1, 2, model.rows, model.columns)
        strain, torque = np.zeros(len(spins)), np.zeros_like(spins[:, 0])
        for down, right in NEAREST:
            gap = neighbour(spins, (down, right))
            gap -= spins if sign > 0 else -spins  # Its square keeps its digits in the cold, unlike a cosine.
            cross = spins[:, 0] * gap[:, 1] - spins[:, 1] * gap[:, 0]
            torque += cross - neighbour(cross, (-down, -right))
            strain += np.square(gap, out=gap).reshape(len(gap), -1).sum(axis=1)
        aligned = sign * (2 - strain / (2 * model.sites))
        torques = np.square(torque).reshape(len(spins), -1).mean(axis=1)
        return {
            "energy": -model.coupling * aligned,
            "magnetization": np.hypot(*vectors.mean(axis=2).T.astype(np.float64)),
            "imbalance": model.coupling / model.temperature * torques - 2 * aligned,
        } | self.orders(vectors)
