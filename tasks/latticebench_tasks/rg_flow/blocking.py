"""Block rules, and what Monte Carlo RG measures at each level. Spins are int8[row, column, sample]."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.statistics.autocorrelation import Floats

Spins = NDArray[np.int8]

MAJORITY = np.array([0, 0, 0.5, 1, 1])
"""A rule is the chance of a block spin of +1, for each number of +1 among its four spins."""
COUPLINGS = ("nearest", "diagonal", "distance_two", "plaquette")
EVEN, ODD = slice(0, 4), slice(4, 7)
CELLS = (2, 5, 5, 5, 5)  # A spin, and the four sums of four that it feels.
SIDE_TALLIED = 16


class Level(NamedTuple):
    operators: Floats
    """[operator, sample]: one even operator for each of COUPLINGS, and then three odd ones."""
    cells: NDArray[np.int64]
    """How often each spin met each set of local fields."""


def block(spins: Spins, rule: Floats, generator: np.random.Generator) -> Spins:
    pairs = spins[::2] + spins[1::2]
    total = pairs[:, ::2] + pairs[:, 1::2]
    chance = generator.random(total.shape, np.float32)
    # A rule never falls as spins turn up, so each uniform sets the total that its block must reach.
    needed = sum((chance >= np.float32(p)).view(np.int8) for p in rule)
    return 2 * (total >= 2 * needed - 4).view(np.int8) - 1


def measure(spins: Spins) -> Level:
    size, padded = len(spins), np.pad(spins, [(2, 2), (2, 2), (0, 0)], "wrap")

    def at(down: int, right: int) -> Spins:
        return padded[2 + down : 2 + down + size, 2 + right : 2 + right + size]

    def total(values: Spins) -> Any:
        return values.sum(axis=0, dtype=np.int16).sum(axis=0)

    north, south, west, east = at(-1, 0), at(1, 0), at(0, -1), at(0, 1)
    corners = north * (west * at(-1, -1) + east * at(-1, 1)) + south * (west * at(1, -1) + east * at(1, 1))
    fields = [
        north + south + west + east,
        at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1),
        at(-2, 0) + at(2, 0) + at(0, -2) + at(0, 2),
        corners,
    ]
    terms = [*(spins * field for field in fields), spins, corners, spins * (north * south + west * east)]
    some = (slice(None, None, max(1, size // SIDE_TALLIED)),) * 2
    codes = (spins[some] > 0).astype(np.int16)
    for field in fields:
        codes = 5 * codes + (field[some] + 4 >> 1)
    return Level(
        np.array([total(term) for term in terms], np.float64),
        np.bincount(codes.ravel(), minlength=np.prod(CELLS)),
    )
