"""The error of a mean over Markov chains.

U. Wolff, "Monte Carlo errors with less errors", Comput. Phys. Commun. 156, 143 (2004).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MANY_CHAINS = 32
DIRECT_LAGS = 12
WINDOW_FACTOR = 2.0  # Wolff's S.
TAUS_NEEDED = 50

Floats = NDArray[np.float64]


class Mean(NamedTuple):
    """A mean over correlated samples, with its standard error."""

    value: float
    error: float
    inflation: float
    """The variance of the mean, over what independent samples would give. At least 1."""
    freedom: float
    """Degrees of freedom in the estimate of the error."""


class Memory(NamedTuple):
    """How long a chain remembers: its integrated autocorrelation time."""

    tau: float
    """1/2 plus the sum of the autocorrelations, in samples."""
    window: int
    """The last lag in that sum."""


def lagged_sums(deviations: Floats, lags: int) -> Floats:
    """Sum d[chain, t] d[chain, t + lag] over chains and times, for each lag below `lags`."""
    length = deviations.shape[1]
    if lags <= DIRECT_LAGS:
        return np.array(
            [np.einsum("ct,ct->", deviations[:, k:], deviations[:, : length - k]) for k in range(lags)]
        )
    # By Fourier transform, padded so that no lag wraps round, and a few chains at a time to save memory.
    size = 1 << (length + lags).bit_length()
    blocks = np.array_split(deviations, min(len(deviations), 1 + deviations.size // 2**16))
    power = sum((np.abs(np.fft.rfft(block, size)) ** 2).sum(axis=0) for block in blocks)
    return np.fft.irfft(power, size)[:lags]


@dataclass(frozen=True)
class Split:
    """How some samples are shared among chains, and the statistics of a table [chain, record] of them.

    If they do not divide evenly, the last chains are one record short, and that entry of a table is
    ignored.
    """

    samples: int
    chains: int

    @property
    def length(self) -> int:
        """The number of records in the longest chain."""
        return -(-self.samples // self.chains)

    @property
    def full_chains(self) -> int:
        """The number of chains that are not a record short."""
        return self.samples - self.chains * (self.length - 1)

    def rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Flatten a table to its samples, chain by chain."""
        if self.full_chains == self.chains:
            return values.ravel()
        return np.concatenate([values[: self.full_chains].ravel(), values[self.full_chains :, :-1].ravel()])

    def chain_of_rows(self) -> NDArray[np.int32]:
        """Return the number of the chain to which each of the `rows` belongs."""
        return self.rows(np.arange(self.chains, dtype=np.int32).repeat(self.length).reshape(self.chains, -1))

    def table(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Undo `rows`. A chain that falls short repeats its last value."""
        if self.full_chains == self.chains:
            return rows.reshape(self.chains, self.length)
        table = np.empty((self.chains, self.length), rows.dtype)
        full, short = table[: self.full_chains], table[self.full_chains :]
        full[:] = rows[: full.size].reshape(full.shape)
        short[:, :-1] = rows[full.size :].reshape(len(short), -1)
        short[:, -1] = short[:, -2]
        return table

    def centre(self, values: NDArray[Any]) -> tuple[float, Floats]:
        """Return the mean, and the deviations from it, with zeros where a chain has ended."""
        # Taking the first value off first leaves a constant series exactly zero.
        deviations = np.subtract(values, values[0, 0], dtype=np.float64)
        deviations[self.full_chains :, -1] = 0
        shift = deviations.sum() / self.samples
        deviations -= shift
        deviations[self.full_chains :, -1] = 0
        return float(values[0, 0] + shift), deviations

    def overlap(self, window: int) -> float:
        """Return the share of all pairs of samples that lie in one chain, at most `window` apart."""
        return (self.samples * (2 * window + 1) - self.chains * window * (window + 1)) / self.samples**2

    def memory(self, values: NDArray[Any]) -> Memory:
        """Sum the autocorrelations until the noise of another lag outweighs what is left out."""
        _, deviations = self.centre(values)
        if self.length == 1 or not deviations.any():
            return Memory(0.5, 0)
        # A few lags are usually enough. If they are not, try all of them.
        for lags in min(DIRECT_LAGS, self.length), self.length:
            sums = lagged_sums(deviations, lags)
            windows = np.arange(1, lags)
            taus = np.maximum(np.cumsum(sums[1:]) / sums[0] + 0.5, 0.5 + 1e-9)
            decay = WINDOW_FACTOR / np.log((2 * taus + 1) / (2 * taus - 1))
            enough = np.exp(-windows / decay) < decay / np.sqrt(windows * self.samples)
            if enough.any():
                break
        last = int(enough.argmax()) if enough.any() else lags - 2
        window = last + 1
        tau = float(taus[last] * (1 + self.overlap(window)))  # Undo the bias of using the sample's own mean.
        return Memory(min(tau, self.length / 2), window)

    def slowest(self, series: Iterable[NDArray[Any]]) -> Memory:
        """Return the longest tau, and the widest window, among several series."""
        memories = [self.memory(values) for values in series]
        return Memory(max(memory.tau for memory in memories), max(memory.window for memory in memories))

    def long_enough(self, tau: float) -> bool:
        """Say whether the errors can be believed, for a series with this autocorrelation time."""
        return self.chains >= MANY_CHAINS or self.samples >= TAUS_NEEDED * tau

    def mean(self, values: NDArray[Any], window: int) -> Mean:
        """Estimate the mean and its error, from the autocorrelations up to the lag `window`.

        With many chains the error comes from the scatter between them, and `window` is not used.
        """
        value, deviations = self.centre(values)
        if self.chains >= MANY_CHAINS:
            overlap = self.overlap(self.length - 1)
            squares = np.einsum("ct,ct->", deviations, deviations)
            covariance = (deviations.sum(axis=1) ** 2).sum()
        else:
            overlap = self.overlap(window)
            sums = lagged_sums(deviations, window + 1)
            squares = sums[0]
            covariance = max(2 * sums.sum() - squares, squares)
        if overlap >= 1:
            return Mean(value, math.nan, 1.0, 0.0)
        covariance /= 1 - overlap  # Deviations from the sample's own mean are too small by this much.
        inflation = max(1.0, covariance / squares) if squares else 1.0
        return Mean(value, math.sqrt(covariance) / self.samples, float(inflation), 1 / overlap - 1)

    def drift(self, values: NDArray[Any], window: int) -> Mean:
        """Estimate by how much the chains' first halves exceed their second halves."""
        half = self.samples // self.chains // 2
        differences = np.subtract(values[:, :half], values[:, half : 2 * half], dtype=np.float64)
        return Split(differences.size, self.chains).mean(differences, min(window, half - 1))
