"""Block rules, and what Monte Carlo RG measures at each level. Spins are int8[row, column, sample]."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.statistics.autocorrelation import Floats

Spins = NDArray[np.int8]

MAJORITY = np.array([0, 0, 0.5, 1, 1])
"""A rule is the chance of a block spin of +1, for each number of +1 among its four spins."""
COUPLINGS = ("nearest", "diagonal", "distance_two", "plaquette")
EVEN, ODD = slice(0, 4), slice(4, 7)  # The operators that keep their sign when all spins flip, and the rest.
CELLS = (2, 5, 5, 5, 5)
"""The shape of a histogram over a spin and its local field for each coupling, which is -4, -2, 0, 2 or 4."""
SIDE_TALLIED = 16  # The histogram takes a grid of about this side from each sample.


class Level(NamedTuple):
    """What is measured at one level of blocking."""

    operators: Floats
    """One even operator for each of COUPLINGS and then three odd ones, as [operator, sample]."""
    cells: NDArray[np.int64]
    """How often each spin met each set of local fields."""


def block(spins: Spins, rule: Floats, generator: np.random.Generator) -> Spins:
    """Replace each 2 x 2 block by one spin, drawn by the rule."""
    pairs = spins[::2] + spins[1::2]
    total = pairs[:, ::2] + pairs[:, 1::2]
    chance = generator.random(total.shape, np.float32)
    # A rule never falls as spins turn up, so each random number sets how many up spins its block needs.
    needed = sum((chance >= np.float32(p)).view(np.int8) for p in rule)
    return 2 * (total >= 2 * needed - 4).view(np.int8) - 1


def measure(spins: Spins) -> Level:
    """Sum the operators over each sample, and tally the local fields of its spins."""
    size = len(spins)
    padded = np.pad(spins, [(2, 2), (2, 2), (0, 0)], "wrap")

    def at(down: int, right: int) -> Spins:
        return padded[2 + down : 2 + down + size, 2 + right : 2 + right + size]

    def total(values: Spins) -> Any:
        return values.sum(axis=0, dtype=np.int16).sum(axis=0)

    north, south, west, east = at(-1, 0), at(1, 0), at(0, -1), at(0, 1)
    # This sums the product of the other three spins, over the four plaquettes that a site is in.
    plaquettes = north * (west * at(-1, -1) + east * at(-1, 1)) + south * (west * at(1, -1) + east * at(1, 1))
    fields = [
        north + south + west + east,
        at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1),
        at(-2, 0) + at(2, 0) + at(0, -2) + at(0, 2),
        plaquettes,
    ]
    even = [spins * field for field in fields]
    odd = [spins, plaquettes, spins * (north * south + west * east)]

    stride = max(1, size // SIDE_TALLIED)
    codes = (spins[::stride, ::stride] > 0).astype(np.int16)
    for field in fields:
        codes = 5 * codes + ((field[::stride, ::stride] + 4) >> 1)
    return Level(
        np.array([total(term) for term in even + odd], np.float64),
        np.bincount(codes.ravel(), minlength=np.prod(CELLS)),
    )
