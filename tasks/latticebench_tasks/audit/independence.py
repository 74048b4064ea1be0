"""How many independent samples a set of rows is worth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench import bits
from latticebench.data.blocks import Block
from latticebench.ising import kaufman
from latticebench.statistics.autocorrelation import Floats, Split, lagged_sums

RARE = 5  # Expected appearances, up to which a configuration's repeats say something.
SPIKE = 6  # Standard deviations, for an autocorrelation beyond the window.


@dataclass(frozen=True)
class Independence:
    inflation: float
    """Rows for each independent sample."""
    freedom: float
    """Degrees of freedom in that estimate."""
    window: int


def serial(split: Split, series: list[NDArray[np.int64]]) -> Independence:
    """From the slowest of some series, along the rows."""
    tables = [split.table(values) for values in series]
    tau, window = map(max, zip(*map(split.memory, tables), strict=True))
    means = [split.mean(table, int(window)) for table in tables]
    return Independence(max(2 * tau, *(mean.inflation for mean in means)), means[0].freedom, int(window))


def interleaved(series: list[NDArray[np.int64]], near: Independence) -> float:
    """The further inflation if rows take turns among several chains, which shows as a distant spike."""
    samples, inflation = len(series[0]), 1.0
    for values in series:
        sums = lagged_sums((values - values.mean())[None], samples // 2 + 1)
        distant = sums[near.window + 1 :]
        if distant.size and distant.max() > SPIKE * sums[0] * np.sqrt(near.inflation / samples):
            period = near.window + 1 + int(distant.argmax())
            chains = values[: samples // period * period].reshape(-1, period).T
            inflation = max(inflation, 2 * Split(chains.size, period).memory(chains).tau)
    return inflation


def identify(block: Block) -> NDArray[np.int64]:
    """A number for each row, which it shares only with copies of itself or of its reverse."""
    hashes: list[int] = []
    for packed in block.chunks():
        bits.negate(rows := packed.copy(), block.size**2, packed[:, 0] >= 128)
        hashes += map(hash, map(bytes, rows))
    return np.unique(hashes, return_inverse=True)[1]


def repetition(block: Block, unlike: NDArray[np.int64], identities: NDArray[np.int64], window: int) -> float:
    """The further inflation from distant copies, beyond those that the Boltzmann weights imply."""
    model, samples = block.model, block.samples
    expected: Floats = np.zeros(samples)
    if kaufman.solvable(model):
        exponents = -model.energy(unlike) * model.sites / model.temperature - kaufman.log_partition_function(
            model
        )
        expected = 2 * samples * np.exp(np.minimum(exponents, 0))
    places = identities * (2 * samples) + np.arange(samples)
    ordered = np.sort(places)
    near = np.searchsorted(ordered, places + window, "right") - np.searchsorted(ordered, places - window)
    rare = expected <= RARE
    excess = (np.bincount(identities)[identities] - near - expected)[rare]
    return max(1.0, 1 + float(excess.sum() / near[rare].sum())) if rare.any() else 1.0


def assess(
    block: Block, series: list[NDArray[np.int64]], identities: NDArray[np.int64]
) -> tuple[Independence, float]:
    """The whole inflation, and the part of it that comes from distant rows."""
    near = serial(block.split, series)
    distant = repetition(block, series[0], identities, near.window)
    if block.split.chains == 1:
        distant = max(distant, interleaved(series, near))
    return Independence(
        min(near.inflation * distant, block.samples), near.freedom / distant, near.window
    ), distant
