"""Exact principal components, in passes over data that need not fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

from latticebench import InputError, bits
from latticebench.arrays import checked
from latticebench.data.blocks import Block
from latticebench.matrix.contract import Algebra
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.pca.parameters import CHUNK_BYTES, GRAM_SITES, KEPT_BYTES

DIRECT_SITES = 400


@dataclass(frozen=True)
class RealMatrix:
    values: Floats

    def gram(self) -> Floats:
        return self.values.T @ self.values

    def project(self, vectors: Floats) -> Floats:
        return vectors @ self.values.T

    def combine(self, weights: Floats) -> Floats:
        return weights @ self.values


class Data:
    """The blocks of one size as one matrix S[samples, sites], a chunk of rows at a time."""

    def __init__(self, blocks: list[Block], algebra: Algebra, threads: int) -> None:
        self.blocks, self.algebra, self.threads = blocks, algebra, threads
        self.spins, self.sites = blocks[0].spins, blocks[0].size ** 2
        self.samples = sum(block.samples for block in blocks)
        self.row_bytes = bits.packed_size(self.sites) if self.spins else 8 * self.sites
        # Real values are measured from one of their rows, so that a large offset costs no digits.
        self.origin = np.zeros(self.sites) if self.spins else next(blocks[0].chunks(1))[0].astype(np.float64)
        self.kept: list[tuple[slice, Any]] = []
        if self.sites > GRAM_SITES and self.samples * self.row_bytes <= KEPT_BYTES:
            self.kept = list(self._open())

    def __iter__(self) -> Iterator[tuple[slice, Any]]:
        return iter(self.kept) if self.kept else self._open()

    def _open(self) -> Iterator[tuple[slice, Any]]:
        wanted, first, last = max(1, CHUNK_BYTES // self.row_bytes), 0, 0
        pieces: list[NDArray[Any]] = []
        for piece in (piece for block in self.blocks for piece in block.chunks(wanted * self.sites)):
            pieces.append(piece)
            last += len(piece)
            if 2 * (last - first) >= wanted or last == self.samples:
                rows = np.concatenate(pieces) if len(pieces) > 1 else piece
                opened = (
                    self.algebra.open(rows, self.sites, self.threads)
                    if self.spins
                    else RealMatrix(rows - self.origin)
                )
                yield slice(first, last), opened
                pieces, first = [], last

    def project(self, vectors: Floats) -> Iterator[tuple[slice, Any, Floats]]:
        for rows, matrix in self:
            yield (
                rows,
                matrix,
                checked(
                    matrix.project(vectors), "project", (len(vectors), rows.stop - rows.start), np.float64
                ),
            )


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
    samples, sites = data.samples, data.sites
    sums, squares, gram = np.zeros(sites), 0.0, np.zeros((sites, sites) if sites <= GRAM_SITES else 0)
    for rows, matrix in data:
        sums += checked(matrix.combine(np.ones(rows.stop - rows.start)), "combine", (sites,), np.float64)
        squares += (rows.stop - rows.start) * sites if data.spins else np.vdot(matrix.values, matrix.values)
        if gram.size:
            gram += checked(matrix.gram(), "gram", gram.shape, np.int32 if data.spins else np.float64)
    mean = sums / samples
    if not (scatter := squares - sums @ mean) > 1e-12 * squares:
        raise InputError(
            f"the samples of size {data.blocks[0].size} are all the same, so they have no components"
        )

    def times(vector: Floats) -> Floats:
        """X^T X v for the centred X, without forming it."""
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
    variances, weights = np.maximum(values[order], 0) / (samples - 1), np.ascontiguousarray(vectors.T[order])
    weights *= np.sign(weights[np.arange(count), np.abs(weights).argmax(axis=1)])[:, None]

    projections, covariance = np.empty((count, samples), np.float32), -np.diag(variances)
    for rows, _, projected in data.project(weights):
        projections[:, rows] = projected + (weights @ data.origin)[:, None]
        projected -= (weights @ mean)[:, None]
        covariance += projected @ projected.T / (samples - 1)
    residual = float(np.abs(covariance).max() / variances[0])
    return Components(
        mean + data.origin, weights, variances, float(scatter) / (samples - 1), projections, residual
    )
