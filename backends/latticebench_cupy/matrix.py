"""The CuPy `spin-matrix` kernel. The matrix stays on the device between products."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from latticebench.matrix.contract import Algebra
from latticebench_cupy.device import device_memory, kernel
from latticebench_cupy.source import SHARED_BLOCK_THREADS, ceiling

THREADS_WANTED = 2**17


class CupyMatrix:
    def __init__(self, packed: NDArray[np.uint8], sites: int) -> None:
        self.samples, self.sites = len(packed), sites
        with device_memory():
            self.words = cupy.empty((ceiling(self.samples, 32), sites), np.uint32)
            rows = cupy.asarray(packed, order="C")
            self._launch("by_site", self.words.shape[0] * packed.shape[1], (rows, self.words))

    def _launch(self, name: str, threads: int, arrays: tuple[Any, ...], *more: int) -> None:
        numbers = map(np.uint64, (self.samples, self.sites, *more))
        kernel(name)((ceiling(threads, SHARED_BLOCK_THREADS),), (SHARED_BLOCK_THREADS,), (*arrays, *numbers))

    def _product(self, name: str, vector: NDArray[np.float64], sums: int) -> NDArray[np.float64]:
        """Compute `sums` dot products with a vector, each in enough pieces to fill the device."""
        pieces = min(ceiling(THREADS_WANTED, sums), ceiling(len(vector), 64))
        with device_memory():
            out = cupy.empty((pieces, sums), np.float64)
            self._launch(name, pieces * sums, (self.words, cupy.asarray(vector, order="C"), out), pieces)
        return out.get().sum(axis=0)

    def gram(self) -> NDArray[np.int32]:
        with device_memory():
            out = cupy.empty((self.sites, self.sites), np.int32)
        self._launch("gram", ceiling(self.sites, 4) ** 2, (self.words, out))
        return out.get()

    def project(self, vectors: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.array([self._product("project", vector, self.samples) for vector in vectors])

    def combine(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._product("combine", weights, self.sites)


class CupyAlgebra(Algebra):
    def open(self, packed: NDArray[np.uint8], sites: int, threads: int) -> CupyMatrix:
        return CupyMatrix(packed, sites)


ALGEBRA = CupyAlgebra()
