"""Rows that are not plain spins of -1 and +1, with the products of the `spin-matrix` contract."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.matrix.contract import Matrix
from latticebench.plugins.guards import checked
from latticebench.statistics.autocorrelation import Floats

Opener = Callable[[NDArray[np.uint8]], Matrix]


@dataclass(frozen=True)
class RealMatrix:
    """Real values, whose products need no kernel."""

    values: Floats

    def squares(self) -> float:
        return float(np.vdot(self.values, self.values))

    def gram(self) -> Floats:
        return self.values.T @ self.values

    def project(self, vectors: Floats) -> Floats:
        return vectors @ self.values.T

    def combine(self, weights: Floats) -> Floats:
        return weights @ self.values


class Bits:
    """Packed bits as the numbers `low` and 1, on a backend's kernel."""

    def __init__(self, packed: NDArray[np.uint8], sites: int, opener: Opener, low: int = -1) -> None:
        self.packed, self.sites = packed, sites
        self.matrix = opener(np.ascontiguousarray(packed))
        # Each value is `middle` plus `half` times the -1 or +1 that the kernel sees.
        self.middle, self.half = (1 + low) / 2, (1 - low) / 2

    def squares(self) -> float:
        return float(np.bitwise_count(self.packed).sum() if self.middle else len(self.packed) * self.sites)

    def gram(self) -> NDArray[Any]:
        gram = checked(self.matrix.gram(), "gram", (self.sites, self.sites), np.int32)
        if not self.middle:
            return gram
        ones = self.combine(np.ones(len(self.packed)))
        return (gram - float(len(self.packed))) / 4 + np.add.outer(ones, ones) / 2

    def project(self, vectors: Floats) -> Floats:
        found = checked(self.matrix.project(vectors), "project", (len(vectors), len(self.packed)), np.float64)
        return self.half * found + self.middle * vectors.sum(axis=1, keepdims=True) if self.middle else found

    def combine(self, weights: Floats) -> Floats:
        found = checked(self.matrix.combine(weights), "combine", (self.sites,), np.float64)
        return self.half * found + self.middle * weights.sum()


def vacancies(stored: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.bitwise_xor(*np.split(stored, 2, axis=1))


def occupancy(stored: NDArray[np.uint8], sites: int, opener: Opener) -> Bits:
    """Return the squares of spins that can be 0."""
    return Bits(vacancies(stored) ^ np.packbits(np.ones(sites, bool)), sites, opener, 0)


class ThreeStates:
    """Spins of -1, 0 and +1, stored as two planes of bits.

    With a and b for the planes of bits, s = (a + b) / 2 and the vacancies are z = (b - a) / 2.
    So ss + zz = (aa + bb) / 2, which needs no product of one plane with the other.
    """

    def __init__(self, stored: NDArray[np.uint8], sites: int, opener: Opener) -> None:
        self.stored, self.sites, self.opener = stored, sites, opener
        self.a, self.b = (Bits(plane, sites, opener) for plane in np.split(stored, 2, axis=1))

    def squares(self) -> float:
        return float(len(self.stored) * self.sites - np.bitwise_count(vacancies(self.stored)).sum())

    def gram(self) -> Floats:
        return (
            self.a.gram() / 2
            + self.b.gram() / 2
            - Bits(vacancies(self.stored), self.sites, self.opener, 0).gram()
        )

    def project(self, vectors: Floats) -> Floats:
        return (self.a.project(vectors) + self.b.project(vectors)) / 2

    def combine(self, weights: Floats) -> Floats:
        return (self.a.combine(weights) + self.b.combine(weights)) / 2
