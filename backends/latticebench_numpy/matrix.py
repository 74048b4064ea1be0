"""The reference `spin-matrix` kernel: unpack some rows, and multiply."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench.matrix.contract import Algebra

VALUES_AT_ONCE = 2**23


@dataclass(frozen=True)
class NumpyMatrix:
    packed: NDArray[np.uint8]
    sites: int

    def _blocks(self) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Unpack the rows, a few at a time."""
        step = 1 + VALUES_AT_ONCE // self.sites
        for first in range(0, len(self.packed), step):
            rows = slice(first, first + step)
            yield rows, 2.0 * np.unpackbits(self.packed[rows], axis=1, count=self.sites) - 1

    def gram(self) -> NDArray[np.int32]:
        return np.asarray(sum(spins.T @ spins for _, spins in self._blocks()), np.int32)

    def project(self, vectors: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.hstack([vectors @ spins.T for _, spins in self._blocks()])

    def combine(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(sum(weights[rows] @ spins for rows, spins in self._blocks()))


class NumpyAlgebra(Algebra):
    def open(self, packed: NDArray[np.uint8], sites: int, threads: int) -> NumpyMatrix:
        return NumpyMatrix(packed, sites)


ALGEBRA = NumpyAlgebra()
