"""The Numba `spin-matrix` kernel.

With 32 samples of a site in each word, the Gram matrix is XOR and a count of ones. The products with
real vectors go a byte of spins at a time, through tables of its 256 values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench.matrix.contract import Algebra
from latticebench_numba.jit import inline, kernel
from latticebench_numba.simd import SIZE, Words, aligned_zeros, broadcast, count_ones, load, store
from latticebench_numba.threads import run_all_or_none

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]

TILE = 64  # Bytes of a row: one cache line.
BYTES_WORTH_A_THREAD = 2**19


@inline
def transpose(square: Words) -> None:
    """Transpose 16 squares of 32 x 32 bits at once, by swapping ever smaller off-diagonal blocks."""
    distance, low = 16, 0xFFFF
    while distance:
        for row in range(32):
            if not row & distance:
                upper, lower = load(square, row * SIZE), load(square, (row + distance) * SIZE)
                swapped = (upper >> distance ^ lower) & low
                store(square, row * SIZE, upper ^ swapped << distance)
                store(square, (row + distance) * SIZE, lower ^ swapped)
        distance >>= 1
        low ^= low << distance


@kernel
def by_site(
    packed: Bytes, panels: Words, square: Words, square_bytes: Bytes, rank: int, threads: int
) -> None:
    """Fill panels[site // 16, word, site % 16] with each site's spins in 32 samples."""
    samples, size = packed.shape
    words = panels.shape[1]
    for word in range(words * rank // threads, words * (rank + 1) // threads):
        for start in range(0, size, TILE):
            for row in range(32):
                if 32 * word + row >= samples:
                    store(square, row * SIZE, 0)
                elif (32 * word + row) * size + start + TILE <= packed.size:
                    store(square, row * SIZE, load(packed[32 * word + row], start))
                else:
                    for byte in range(min(TILE, size - start)):
                        square_bytes[row * TILE + byte] = packed[32 * word + row, start + byte]
            transpose(square)
            for panel in range(start // 2, min(start // 2 + 32, len(panels))):
                for bit in range(SIZE):
                    site = panel * SIZE + bit - 8 * start
                    # 32 sites share a column of the square, and a byte has its first site highest.
                    panels[panel, word, bit] = square[np.uint64((site & 31 ^ 7) * SIZE + (site >> 5))]


@kernel
def count_differences(panels: Words, samples: int, gram: NDArray[np.int32], rank: int, threads: int) -> None:
    """Fill the Gram matrix: each entry is the samples, less twice those in which two sites differ."""
    for p in range(rank, len(panels), threads):
        for q in range(p, len(panels)):
            ours, theirs = panels[p], panels[q]
            for a in range(0, SIZE, 4):
                sum0 = sum1 = sum2 = sum3 = broadcast(0)
                for word in range(len(ours)):
                    other = load(theirs, word * SIZE)
                    sum0 += count_ones(other ^ ours[word, a])
                    sum1 += count_ones(other ^ ours[word, a + 1])
                    sum2 += count_ones(other ^ ours[word, a + 2])
                    sum3 += count_ones(other ^ ours[word, a + 3])
                sums = sum0, sum1, sum2, sum3
                for k in range(4):  # Vectors cannot subtract, but -x is ~x + 1.
                    store(gram[p * SIZE + a + k], q * SIZE, ~(sums[k] << 1) + (samples + 1))
            for a in range(p * SIZE, (p + 1) * SIZE):
                for b in range(q * SIZE, (q + 1) * SIZE):
                    gram[b, a] = gram[a, b]


@kernel
def project(packed: Bytes, vectors: Floats, out: Floats, tables: Floats, rank: int, threads: int) -> None:
    """Add S v to `out` for each vector v, from tables of what each value of each byte contributes."""
    samples, size = packed.shape
    first, last = samples * rank // threads, samples * (rank + 1) // threads
    for k in range(len(vectors)):
        for start in range(0, size, TILE):
            count = min(TILE, size - start)
            for byte in range(count):
                table = tables[byte]
                eight = vectors[k, 8 * (start + byte) :]
                table[0] = -(
                    eight[0] + eight[1] + eight[2] + eight[3] + eight[4] + eight[5] + eight[6] + eight[7]
                )
                for bit in range(8):
                    doubled = table[1 << bit :]
                    for value in range(1 << bit):
                        doubled[value] = table[value] + 2 * eight[7 - bit]
            for sample in range(first, last):
                row = packed[sample, start:]
                sum0 = sum1 = sum2 = sum3 = 0.0
                for quarter in range(count // 4):
                    sum0 += tables[4 * quarter, row[4 * quarter]]
                    sum1 += tables[4 * quarter + 1, row[4 * quarter + 1]]
                    sum2 += tables[4 * quarter + 2, row[4 * quarter + 2]]
                    sum3 += tables[4 * quarter + 3, row[4 * quarter + 3]]
                for byte in range(count - count % 4, count):
                    sum0 += tables[byte, row[byte]]
                out[k, sample] += sum0 + sum1 + sum2 + sum3


@kernel
def combine(packed: Bytes, weights: Floats, out: Floats, tables: Floats, rank: int, threads: int) -> None:
    """Fill `out` with S^T weights, from tables of the total weight on each value of each byte."""
    samples, size = packed.shape
    for start in range(rank * TILE, size, threads * TILE):
        count = min(TILE, size - start)
        tables[:count] = 0.0
        for sample in range(samples):
            row = packed[sample, start:]
            weight = weights[sample]
            for byte in range(count):
                tables[byte, row[byte]] += weight
        for byte in range(count):
            table = tables[byte]
            for bit in range(7, -1, -1):  # Folding the table in half removes its highest bit.
                upper = table[1 << bit :]
                total = 0.0
                for value in range(1 << bit):
                    total += upper[value] - table[value]
                    table[value] += upper[value]
                out[8 * (start + byte) + 7 - bit] = total


@dataclass(frozen=True)
class NumbaMatrix:
    packed: Bytes
    sites: int
    threads: int

    def _multiply(self, product: Callable[..., None], factor: Floats, out: Floats) -> None:
        """Run `project` or `combine` in every thread, each with tables of its own."""

        def run(rank: int) -> None:
            product(self.packed, factor, out, np.empty((TILE, 256)), rank, self.threads)

        run_all_or_none(run, self.threads)

    def gram(self) -> NDArray[np.int32]:
        samples = len(self.packed)
        count = -(-self.sites // SIZE)
        panels = aligned_zeros(count, -(-samples // 32), SIZE)
        gram = np.empty((count * SIZE, count * SIZE), np.int32)

        def transpose_share(rank: int) -> None:
            square = aligned_zeros(32 * SIZE)
            by_site(self.packed, panels, square, square.view(np.uint8), rank, self.threads)

        def count_share(rank: int) -> None:
            count_differences(panels, samples, gram, rank, self.threads)

        run_all_or_none(transpose_share, self.threads)
        run_all_or_none(count_share, self.threads)
        return gram[: self.sites, : self.sites]

    def project(self, vectors: Floats) -> Floats:
        padded = np.zeros((len(vectors), 8 * self.packed.shape[1]))
        padded[:, : self.sites] = vectors
        out = np.zeros((len(vectors), len(self.packed)))
        self._multiply(project, padded, out)
        return out

    def combine(self, weights: Floats) -> Floats:
        out = np.empty(8 * self.packed.shape[1])
        self._multiply(combine, np.array(weights), out)
        return out[: self.sites]


class NumbaAlgebra(Algebra):
    def open(self, packed: Bytes, sites: int, threads: int) -> NumbaMatrix:
        # Always the same type of array, so that each kernel compiles once.
        packed = np.require(packed, np.uint8, ["C", "W", "E"])
        return NumbaMatrix(packed, sites, max(1, min(threads, packed.size // BYTES_WORTH_A_THREAD)))


ALGEBRA = NumbaAlgebra()
