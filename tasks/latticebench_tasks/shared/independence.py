"""How many independent samples a set of rows is worth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.data.blocks import Block
from latticebench.sampling.model import LatticeModel, Series
from latticebench.statistics.autocorrelation import Floats, Split, lagged_sums

RARE = 5  # Expected appearances, up to which a configuration's repeats say something.
SPIKE = 6  # Standard deviations, for an autocorrelation beyond the window.


@dataclass(frozen=True)
class Independence:
    inflation: float
    """The rows for each independent sample."""
    freedom: float
    """The degrees of freedom in that estimate."""
    window: int
    distant: float = 1.0
    """The factor of the inflation that comes from rows far apart: copies, or chains that take turns."""
    distinct: int = 0
    """The number of different configurations, counting one and its reverse once."""

    @property
    def tau(self) -> float:
        """The autocorrelation time of neighbouring rows alone."""
        return max(self.inflation / self.distant / 2, 0.5)


def serial(split: Split, series: list[NDArray[Any]]) -> Independence:
    """Assess the correlation from row to row, by the slowest of some series."""
    tables = [split.table(values) for values in series]
    tau, window = split.slowest(tables)
    means = [split.mean(table, window) for table in tables]
    return Independence(max(2 * tau, *(mean.inflation for mean in means)), means[0].freedom, window)


def interleaved(series: list[NDArray[Any]], near: Independence) -> float:
    """Return the further inflation if rows take turns among several chains, which shows as a spike."""
    samples, inflation = len(series[0]), 1.0
    for values in series:
        sums = lagged_sums((values - values.mean())[None], samples // 2 + 1)
        distant = sums[near.window + 1 :]
        if distant.size and distant.max() > SPIKE * sums[0] * np.sqrt(near.inflation / samples):
            period = near.window + 1 + int(distant.argmax())
            chains = values[: samples // period * period].reshape(-1, period).T
            inflation = max(inflation, 2 * Split(chains.size, period).memory(chains).tau)
    return inflation


def fingerprints(block: Block, images: list[Floats]) -> Floats:
    """Project each row, in whole numbers, on some random images. A row and its reverse agree."""
    weights = np.array([image.ravel() for image in images]).T
    sums = []
    for configurations in block.configurations():
        values = configurations.reshape(len(configurations), -1)
        if not block.site.discrete:
            values = np.rint(values / (np.abs(values).max(axis=1, keepdims=True) + 1e-30) * 2.0**10)
        sums.append(np.abs(values @ weights))
    return np.concatenate(sums)


def numbered(values: Floats) -> NDArray[np.int64]:
    """Replace values by small numbers, which are equal where the values are."""
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def repetition(identities: NDArray[np.int64], expected: NDArray[Any], window: int, rare: Any) -> float:
    """Return the further inflation from distant copies of the rare rows, beyond those that are expected."""
    places = identities * (2 * len(expected)) + np.arange(len(expected))
    ordered = np.sort(places)
    near = np.searchsorted(ordered, places + window, "right") - np.searchsorted(ordered, places - window)
    excess = (np.bincount(identities)[identities] - near - expected)[rare]
    return max(1.0, 1 + float(excess.sum() / near[rare].sum())) if rare.any() else 1.0


def copies_beyond(block: Block, expected: Floats, window: int) -> tuple[float, int]:
    """Return the inflation from copies, also turned or mirrored ones, and the number of distinct rows."""
    image = np.random.default_rng(0).integers(2**32, size=block.shape).astype(np.float64)
    turned = [np.rot90(side, turns) for side in (image, image.T) for turns in range(4)]
    images = [image for image in turned if image.shape == block.shape]
    sums = fingerprints(block, images)
    same, similar = numbered(sums[:, 0]), numbered(sums.max(axis=1))
    inflation = max(
        repetition(identities, copies, window, copies <= RARE)
        for identities, copies in [(same, expected), (similar, len(images) * expected)]
    )
    return inflation, int(same.max()) + 1


def copies_beyond_shifts(block: Block, window: int) -> tuple[float, int]:
    """Return the same for discrete spins whose Boltzmann weights are not known.

    A row is as likely as its shifts, so they show how often it should recur. One shift picks the rare rows
    and another counts, lest the picking bias the count.
    """
    largest = min(2**40, 2**52 // block.sites)
    image = np.random.default_rng(0).integers(largest, size=block.shape).astype(np.float64)
    shifted = [np.roll(image, shift, (0, 1)) for shift in [(0, 0), (1, 1), (1, -1)]]
    own, picking, counting = numbered(fingerprints(block, shifted).T)
    counts = np.bincount(own, minlength=3 * block.samples)
    return repetition(own, counts[counting], window, counts[picking] <= RARE), len(np.unique(own))


def expected_copies(model: LatticeModel, energy: Floats) -> Floats | None:
    """Return how often each row or its reverse should appear, if that is known. A field never repeats."""
    if not model.site.discrete:
        return np.zeros(len(energy))
    log_z = model.log_partition_function()
    if log_z is None:
        return None
    return 2 * len(energy) * np.exp(np.minimum(-energy * model.sites / model.temperature - log_z, 0))


def assess(block: Block, model: LatticeModel, series: Series) -> Independence:
    """Assess a block of a model's samples, given the series that the model measured."""
    watched = list(model.watched(series).values())
    near = serial(block.split, watched)
    expected = expected_copies(model, series["energy"])
    if expected is None:
        distant, distinct = copies_beyond_shifts(block, near.window)
    else:
        distant, distinct = copies_beyond(block, expected, near.window)
    if block.split.chains == 1:
        distant = max(distant, interleaved(watched, near))
    inflation = min(near.inflation * distant, block.samples)
    return Independence(inflation, near.freedom / distant, near.window, distant, distinct)
