"""Where chains begin: at random when hot, and otherwise in a random ground state.

A cold random start would freeze into stripes. A hot ordered one would never be forgotten by Wolff
moves, which there flip one spin each and so keep the parity of the magnetisation.
"""

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Point
from latticebench.ising.layout import LANES, Layout
from latticebench.sampling import stream
from latticebench.sampling.stream import Purpose

HOT = 0.25  # In |J| / T.
WORDS_AT_ONCE = 2**14


def random_start(layout: Layout, key: stream.Key) -> NDArray[np.uint32]:
    """Draw random words. Each address gives four consecutive words, counting through the groups."""
    size = layout.groups * layout.words
    words = np.empty((-(-size // 4), 4), np.uint32)
    for first in range(0, len(words), WORDS_AT_ONCE):
        address = np.arange(first, min(first + WORDS_AT_ONCE, len(words)))
        words[address] = stream.words(key, Purpose.START, 0, address >> 32, address & stream.WORD).T
    return words.ravel()[:size].reshape(layout.groups, layout.height, layout.columns)


def wall_positions(layout: Layout, key: stream.Key) -> NDArray[np.int64]:
    """Find where the one wall of an odd antiferromagnet crosses each [chain, row], modulo 2 columns.

    Its ground states are the staircases that wind once round both ways, leaning left or right.
    """
    chains, steps = np.arange(layout.chains)[:, None], layout.rows + layout.columns
    order, offset, lean, _ = stream.words(key, Purpose.WALL, 0, chains, np.arange(steps)).astype(np.int64)
    downs = np.sort(np.argsort(order, kind="stable")[:, : layout.rows]) - np.arange(layout.rows)
    return (offset[:, :1] + np.where(lean[:, :1] % 2, downs, -downs)) % (2 * layout.columns)


def ground_state(layout: Layout, point: Point) -> NDArray[np.uint32]:
    """Build a random ground state from the places in each row where the spin changes, starting from -1."""
    model = point.model
    strip, row = layout.locate_rows()
    coins = stream.words(point.key, Purpose.SIGN, 0, np.arange(layout.chains), 1)[0] >> 31
    staggered = model.coupling < 0
    walled = staggered and model.rows % 2 and model.columns % 2
    first_spins = coins[:, None] ^ (np.arange(model.rows) % 2 * staggered)
    changes = np.zeros((layout.groups, layout.height, layout.columns), np.uint32)
    changes[..., 1:] = stream.WORD * staggered
    if walled:
        turns, wall = np.divmod(wall_positions(layout, point.key), layout.columns)
        first_spins ^= turns
    for lane in range(LANES):
        slot = slice(lane % layout.width, None, layout.width)
        own = strip == lane // layout.width
        groups = np.arange(len(coins[slot]))[:, None]
        changes[groups, row[own], 0] ^= first_spins[slot, own].astype(np.uint32) << lane
        if walled:
            changes[groups, row[own], wall[slot, own]] ^= np.uint32(1 << lane)
    return np.bitwise_xor.accumulate(changes, axis=2, out=changes)


def default_start(layout: Layout, point: Point) -> NDArray[np.uint32]:
    hot = abs(point.model.reduced_coupling) < HOT
    return random_start(layout, point.key) if hot else ground_state(layout, point)
