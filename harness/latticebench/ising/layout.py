"""Which bit of which 32-bit word holds each spin. The layout is part of the random stream."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

LANES = 32
CACHED_WORDS = 2**14


class Phase(NamedTuple):
    """The words of one checkerboard colour in a rectangle. No two hold neighbouring spins."""

    top: int
    bottom: int
    left: int
    right: int
    colour: int


@dataclass(frozen=True)
class Layout:
    """Chains packed as uint32[groups, height, columns], with a set bit for +1.

    Each lattice is cut into `strips` bands of rows, stacked in the bits of a word, and `width`
    chains share a group. Bit `strip * width + slot` belongs to chain `group * width + slot`, so
    stepping from one strip into the next is a rotation by `width` bits.
    """

    rows: int
    columns: int
    chains: int
    strips: int

    @classmethod
    def choose(cls, rows: int, columns: int, chains: int) -> Self:
        """Choose the fewest strips that fill three quarters of the lanes and keep a group in cache."""
        layout = cls(rows, columns, chains, 1)
        while layout.strips < LANES and rows >= 4 * layout.strips:
            if 4 * chains >= 3 * layout.groups * layout.width and layout.words <= CACHED_WORDS:
                break
            layout = cls(rows, columns, chains, 2 * layout.strips)
        return layout

    @property
    def sites(self) -> int:
        return self.rows * self.columns

    @property
    def width(self) -> int:
        return LANES // self.strips

    @property
    def groups(self) -> int:
        return -(-self.chains // self.width)

    @property
    def height(self) -> int:
        return -(-self.rows // self.strips)

    @property
    def words(self) -> int:
        return self.height * self.columns

    @property
    def tall_strips(self) -> int:
        """How many strips, from the first, have `height` rows. The rest have one fewer."""
        return self.rows - self.strips * (self.height - 1)

    @property
    def uneven(self) -> bool:
        return self.tall_strips < self.strips

    @property
    def tall_lanes(self) -> int:
        """The bits of the last row of words that hold spins."""
        return 2 ** (self.tall_strips * self.width) - 1

    def strip_rows(self, strip: int) -> range:
        first = strip * (self.height - 1) + min(strip, self.tall_strips)
        return range(first, first + self.height - (strip >= self.tall_strips))

    def locate_rows(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return, for each row of the lattice, its strip and its row of words."""
        heights = [len(self.strip_rows(strip)) for strip in range(self.strips)]
        return np.repeat(np.arange(self.strips), heights), np.concatenate([np.arange(n) for n in heights])

    def phases(self) -> list[Phase]:
        """Return the order of a sweep. Where a checkerboard does not close, the seam has its own phases."""
        seam_row = int(self.height % 2 or self.uneven)
        even_columns = self.columns - self.columns % 2
        return [
            Phase(top, bottom, left, right, colour)
            for top, bottom in [(seam_row, self.height), (0, seam_row)]
            for left, right in [(0, even_columns), (even_columns, self.columns)]
            for colour in (0, 1)
            if (bottom - top) * (right - left) > (top + left + colour) % 2
        ]

    def unpack(self, words: NDArray[np.uint32]) -> NDArray[np.int8]:
        """Unpack words into int8[chains, rows, columns] of -1 and +1."""
        strip, row = self.locate_rows()
        group, slot = np.divmod(np.arange(self.chains), self.width)
        lane = (strip * self.width + slot[:, None]).astype(np.uint32)
        return (words[group[:, None], row] >> lane[..., None] & 1).astype(np.int8) * 2 - 1

    def pack(self, spins: NDArray[np.int8]) -> NDArray[np.uint32]:
        """Do the inverse of `unpack`. Unused lanes are 0."""
        words = np.zeros((self.groups, self.height, self.columns), np.uint32)
        for lane in range(LANES):
            strip, slot = divmod(lane, self.width)
            up = spins[slot :: self.width, self.strip_rows(strip)] > 0
            words[: len(up), : up.shape[1]] |= up.astype(np.uint32) << lane
        return words
