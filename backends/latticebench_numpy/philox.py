"""The stream's random numbers, laid out as plain arrays over the lattice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.layout import LANES, Layout
from latticebench.phi4.contract import UNIFORM_SHIFT
from latticebench.sampling import stream


@dataclass(frozen=True)
class Draws:
    """Everything random about one Ising move of one parameter point."""

    key: stream.Key
    move: int
    layout: Layout

    def uniforms(self, purpose: stream.Purpose) -> NDArray[np.uint32]:
        """One 32-bit uniform for each spin, as [chains, rows, columns].

        A word's address yields 32 random words. Lane j takes bit j of each, highest bit first.
        """
        layout = self.layout
        groups, words = np.arange(layout.groups)[:, None], np.arange(layout.words)
        lanes = np.arange(LANES, dtype=np.uint32)[:, None, None]
        uniform = np.zeros((LANES, layout.groups, layout.words), np.uint32)
        for block in range(8):
            for plane in stream.words(self.key, purpose, self.move, groups, words, block):
                uniform <<= 1
                uniform |= plane >> lanes & 1
        strip, row = layout.locate_rows()
        group, slot = np.divmod(np.arange(layout.chains)[:, None], layout.width)
        by_row = uniform.reshape(LANES, layout.groups, layout.height, layout.columns)
        return by_row[strip * layout.width + slot, group, row]

    def sites(self, count: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Draw random sites, and return their rows and their columns, each [chains, count]."""
        layout = self.layout
        group, slot = np.divmod(np.arange(layout.chains)[:, None], layout.width)
        index = np.arange(count) * layout.width + slot
        words = stream.words(self.key, stream.Purpose.CLUSTER_SEED, self.move, group, index).astype(np.uint64)
        return words[0] * layout.rows >> 32, words[1] * layout.columns >> 32


def site_words(
    key: stream.Key, purpose: stream.Purpose, move: int, index: NDArray[np.int64], count: int
) -> NDArray[np.uint32]:
    """Draw the words of the groups 0 to count - 1 for each index, as [*index.shape, count, 4]."""
    return np.moveaxis(stream.words(key, purpose, move, np.arange(count), index[..., None]), 0, -1)


def uniform(words: NDArray[np.uint32]) -> NDArray[np.float32]:
    """Turn random words into numbers strictly between 0 and 1."""
    return ((words >> UNIFORM_SHIFT).astype(np.float32) + 0.5) / 2 ** (32 - UNIFORM_SHIFT)
