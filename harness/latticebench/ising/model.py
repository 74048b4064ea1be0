"""The square-lattice Ising model, H = -J sum s s, and its integer acceptance thresholds."""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling import stream

CRITICAL_TEMPERATURE = 2.269185314213022


@dataclass(frozen=True)
class Ising:
    """One parameter point: a periodic lattice at a temperature."""

    rows: int
    columns: int
    temperature: float
    coupling: float = 1.0

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns} T={self.temperature:.10g} J={self.coupling:g}"

    @property
    def sites(self) -> int:
        return self.rows * self.columns

    @property
    def reduced_coupling(self) -> float:
        """K = J / T."""
        return self.coupling / self.temperature

    @property
    def frustrated(self) -> bool:
        """Whether no configuration satisfies every bond: an antiferromagnet with an odd side."""
        return self.coupling < 0 and bool(self.rows % 2 or self.columns % 2)

    def key(self, seed: int) -> stream.Key:
        values = self.rows, self.columns, float(self.temperature), float(self.coupling)
        return stream.derive_key(seed, "ising", *values)

    def energy(self, unlike: NDArray[Any] | float) -> NDArray[np.float64]:
        """Energy per site, from the number of bonds that join opposite spins."""
        return (np.asarray(unlike, np.float64) - self.sites) * (2 * self.coupling) / self.sites

    def magnetization(self, up: NDArray[Any]) -> NDArray[np.float64]:
        """Magnetisation per site, from the number of +1 spins."""
        return (2.0 * up - self.sites) / self.sites

    def thresholds(self) -> tuple[int, int, int, int]:
        """Thresholds to flip a spin with 0, 1, or more unsatisfied bonds, and to cut a satisfied bond.

        Every Metropolis acceptance is scaled by the same factor below 1. Without it a fixed-order
        sweep cycles for ever where all local fields vanish, and barely mixes at high temperature.
        """
        with localcontext(stream.EXACT):
            cut = (-2 * abs(Decimal(self.coupling)) / Decimal(self.temperature)).exp()
            attempt = min(Decimal(15) / 16, 1 - cut**4 / 2)
            probabilities = attempt * cut**4, attempt * cut**2, attempt, cut
        none, one, more, bond = map(stream.threshold, probabilities)
        return none, one, more, bond


def count_unlike(spins: NDArray[np.int8]) -> NDArray[np.int64]:
    """Bonds that join opposite spins, for each lattice in the last two axes."""
    vertical, horizontal = ((spins != np.roll(spins, 1, axis)).sum(axis=(-2, -1)) for axis in (-2, -1))
    return vertical + horizontal
