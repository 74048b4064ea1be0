"""Exact principal components, in passes over data that need not fit in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

from latticebench import InputError
from latticebench.data.blocks import Block
from latticebench.matrix.contract import Algebra
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.pca.matrices import Bits, RealMatrix, ThreeStates, occupancy
from latticebench_tasks.pca.parameters import CHUNK_BYTES, GRAM_SITES, KEPT_BYTES

DIRECT_SITES = 400


class Data:
    """The blocks of one size as one matrix S[samples, sites], a chunk of rows at a time.

    An angle counts as two sites, its cosine and its sine.
    """

    def __init__(self, blocks: list[Block], algebra: Algebra, threads: int, squared: bool = False) -> None:
        first = blocks[0]
        self.blocks, self.squared, self.site = blocks, squared, first.site
        components = self.site.component_count
        self.shape = first.shape if components == 1 else (components, *first.shape)
        """The shape of a weight vector."""
        self.sites = math.prod(self.shape)
        self.samples = sum(block.samples for block in blocks)
        self.opener = lambda packed: algebra.open(packed, self.sites, threads)
        self.row_bytes = self.site.row_bytes(self.sites) if self.site.discrete else 8 * self.sites
        # Real values are measured from one of their rows, so that a large offset costs no digits.
        self.origin = np.zeros(self.sites) if self.site.discrete else self._values(next(first.chunks(1)))[0]
        self.kept: list[tuple[slice, Any]] = []
        if self.sites > GRAM_SITES and self.samples * self.row_bytes <= KEPT_BYTES:
            self.kept = list(self._open())

    def _values(self, rows: NDArray[Any]) -> Floats:
        values = self.site.components(rows).reshape(len(rows), -1).astype(np.float64)
        return np.square(values, out=values) if self.squared else values

    def _matrix(self, rows: NDArray[Any]) -> Any:
        if not self.site.discrete:
            values = self._values(rows)
            return RealMatrix(np.subtract(values, self.origin, out=values))
        if self.site.planes == 1:
            return Bits(rows, self.sites, self.opener)
        if self.squared:
            return occupancy(rows, self.sites, self.opener)
        return ThreeStates(rows, self.sites, self.opener)

    def __iter__(self) -> Iterator[tuple[slice, Any]]:
        return iter(self.kept) if self.kept else self._open()

    def _open(self) -> Iterator[tuple[slice, Any]]:
        """Yield the rows in chunks of about CHUNK_BYTES, joining the small pieces of several blocks."""
        wanted = max(1, CHUNK_BYTES // self.row_bytes)
        first = last = 0
        pieces: list[NDArray[Any]] = []
        for piece in (piece for block in self.blocks for piece in block.chunks(wanted * block.sites)):
            pieces.append(piece)
            last += len(piece)
            if 2 * (last - first) >= wanted or last == self.samples:
                yield slice(first, last), self._matrix(np.concatenate(pieces) if len(pieces) > 1 else piece)
                pieces, first = [], last

    def project(self, vectors: Floats) -> Iterator[tuple[slice, Any, Floats]]:
        return ((rows, matrix, matrix.project(vectors)) for rows, matrix in self)


@dataclass(frozen=True)
class Components:
    mean: Floats
    weights: Floats
    """[component, site]. Each has unit length, and its largest entry is positive."""
    variances: Floats
    total_variance: float
    projections: NDArray[np.float32]
    """[component, sample], of the samples as they are and not centred."""
    residual: float
    """How far the covariance of the projections is from the diagonal of `variances`, over the largest."""


def decompose(data: Data, count: int) -> Components:
    """Find the leading components: from the Gram matrix if that is small, and otherwise by Lanczos steps."""
    samples, sites = data.samples, data.sites
    sums, squares = np.zeros(sites), 0.0
    gram = np.zeros((sites, sites) if sites <= GRAM_SITES else 0)
    for rows, matrix in data:
        sums += matrix.combine(np.ones(rows.stop - rows.start))
        squares += matrix.squares()
        if gram.size:
            gram += matrix.gram()
    mean = sums / samples
    scatter = squares - sums @ mean
    if not scatter > 1e-12 * squares:
        raise InputError(
            f"the samples of size {data.blocks[0].size} are all the same, so they have no components"
        )

    def times(vector: Floats) -> Floats:
        """Return X^T X v for the centred X, without forming it."""
        if gram.size:
            return gram @ vector - sums * (mean @ vector)
        return sum(m.combine(p[0]) for _, m, p in data.project(vector[None])) - sums * (mean @ vector)

    if gram.size and (sites <= DIRECT_SITES or count > sites // 20):
        gram -= np.outer(sums, mean)
        values, vectors = eigh(gram, subset_by_index=(sites - count, sites - 1), overwrite_a=True)
    else:
        start = np.random.default_rng(0).normal(size=sites)
        values, vectors = eigsh(
            LinearOperator((sites, sites), times, dtype=float), count, which="LA", v0=start, tol=1e-10
        )
    order = np.argsort(-values)
    variances = np.maximum(values[order], 0) / (samples - 1)
    weights = np.ascontiguousarray(vectors.T[order])
    weights *= np.sign(weights[np.arange(count), np.abs(weights).argmax(axis=1)])[:, None]

    projections = np.empty((count, samples), np.float32)
    covariance = -np.diag(variances)
    for rows, _, projected in data.project(weights):
        projections[:, rows] = projected + (weights @ data.origin)[:, None]
        projected -= (weights @ mean)[:, None]
        covariance += projected @ projected.T / (samples - 1)
    residual = float(np.abs(covariance).max() / variances[0])
    return Components(
        mean + data.origin, weights, variances, float(scatter) / (samples - 1), projections, residual
    )
