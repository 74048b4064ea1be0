"""How many independent samples a set of rows is worth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.data.blocks import Block
from latticebench.ising import kaufman
from latticebench.sampling import bits
from latticebench.spins import storage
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
    distant: float = 1.0
    """The factor of the inflation that comes from rows far apart: copies, or chains that take turns."""
    distinct: int = 0

    @property
    def tau(self) -> float:
        """Of neighbouring rows alone."""
        return max(self.inflation / self.distant / 2, 0.5)


def serial(split: Split, series: list[NDArray[Any]]) -> Independence:
    """From the slowest of some series, along the rows."""
    tables = [split.table(values) for values in series]
    tau, window = split.slowest(tables)
    means = [split.mean(table, window) for table in tables]
    return Independence(max(2 * tau, *(mean.inflation for mean in means)), means[0].freedom, window)


def interleaved(series: list[NDArray[Any]], near: Independence) -> float:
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
    """Two numbers for each row. It shares the first only with copies of itself or of its reverse, and the
    second also with their rotations and reflections."""
    random = np.random.default_rng(0).integers(2**32, size=(block.size, block.size)).astype(np.float64)
    images = np.array([np.rot90(side, turns).ravel() for side in (random, random.T) for turns in range(4)])
    sums = []
    for rows in block.chunks():
        values = (
            bits.unpack(rows, block.size, block.size)
            if block.spins
            else np.rint(rows / (np.abs(rows).max(axis=1, keepdims=True) + 1e-30) * 2.0**10)
        )
        sums.append(np.abs(values.reshape(len(rows), -1) @ images.T))  # Whole numbers, so exact.
    joined = np.concatenate(sums)
    return np.array(
        [np.unique(values, return_inverse=True)[1] for values in (joined[:, 0], joined.max(axis=1))]
    )


def expected_copies(block: Block, unlike: NDArray[np.int64]) -> Floats:
    """Of each row or its reverse, by the Boltzmann weights. A continuous field never repeats."""
    if not (block.spins and kaufman.solvable(model := block.model)):
        return np.zeros(block.samples)
    exponents = -model.energy(unlike) * model.sites / model.temperature - kaufman.log_partition_function(
        model
    )
    return 2 * block.samples * np.exp(np.minimum(exponents, 0))


def repetition(identities: NDArray[np.int64], expected: NDArray[Any], window: int, rare: Any = None) -> float:
    """The further inflation from distant copies, beyond those expected."""
    places = identities * (2 * len(expected)) + np.arange(len(expected))
    ordered = np.sort(places)
    near = np.searchsorted(ordered, places + window, "right") - np.searchsorted(ordered, places - window)
    rare = expected <= RARE if rare is None else rare
    excess = (np.bincount(identities)[identities] - near - expected)[rare]
    return max(1.0, 1 + float(excess.sum() / near[rare].sum())) if rare.any() else 1.0


def copies_beyond_shifts(block: Block, window: int) -> float:
    """The inflation from copies, for discrete spins whose Boltzmann weights are not known.

    A row is as likely as its shifts, so they show how often it should recur. One shift picks the rare rows
    and another counts, lest the picking bias the count.
    """
    assert block.kind is not None
    random = (
        np.random.default_rng(0)
        .integers(min(2**40, 2**52 // block.size**2), size=(block.size, block.size))
        .astype(np.float64)
    )
    images = np.array([np.roll(random, shift, (0, 1)).ravel() for shift in [(0, 0), (1, 1), (1, -1)]])
    sums = [
        storage.unpack(block.kind, rows, block.size).reshape(len(rows), -1) @ images.T
        for rows in block.chunks()
    ]
    own, picking, counting = np.unique(np.abs(np.concatenate(sums).T), return_inverse=True)[1].reshape(3, -1)
    counts = np.bincount(own, minlength=3 * block.samples)
    return repetition(own, counts[counting], window, counts[picking] <= RARE)


def assess(block: Block, series: list[NDArray[Any]]) -> Independence:
    """For Ising spins, the first series is the unlike bonds."""
    near, distinct = serial(block.split, series), 0
    if block.kind and storage.planes(block.kind):
        distant = copies_beyond_shifts(block, near.window)
    else:
        (same, similar), expected = identify(block), expected_copies(block, series[0])
        distant = max(repetition(same, expected, near.window), repetition(similar, 8 * expected, near.window))
        distinct = int(same.max()) + 1
    if block.split.chains == 1:
        distant = max(distant, interleaved(series, near))
    inflation = min(near.inflation * distant, block.samples)
    return Independence(inflation, near.freedom / distant, near.window, distant, distinct)
