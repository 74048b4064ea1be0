"""The contract of the `spin-matrix` kernel."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Matrix(Protocol):
    """A matrix S[samples, sites] of -1 and +1, kept in whatever form and place suits the backend."""

    def gram(self) -> NDArray[np.int32]:
        """Return S^T S, exactly."""

    def project(self, vectors: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return S v for each row v of vectors[count, sites], as [count, samples]."""

    def combine(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return S^T weights, for weights[samples]."""


class Algebra(ABC):
    """What a backend supplies as its `spin-matrix` kernel."""

    @abstractmethod
    def open(self, packed: NDArray[np.uint8], sites: int, threads: int) -> Matrix:
        """Take in packed[samples, bytes], as `sampling.bits` packs them, with under 2^31 samples."""
