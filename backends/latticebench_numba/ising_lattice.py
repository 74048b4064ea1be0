"""One group of packed Ising chains in memory, and the neighbours of its words."""

from typing import NamedTuple, Self

from latticebench.ising.layout import Layout
from latticebench_numba.jit import inline
from latticebench_numba.simd import SIZE, Vector, Words, load, rotate_right, select, shuffle

evens = shuffle(range(0, 2 * SIZE, 2))


class Grid(NamedTuple):
    """A `Layout` in memory. Word (row, column) is at SIZE + row * pitch + column.

    Each row has a copy of its last word before it and of its first word after it, and then enough
    padding for whole vectors to run past its end.
    """

    rows: int
    columns: int
    height: int
    width: int
    tall_strips: int
    tall_lanes: int
    uneven: int  # 1 if some strips are a row short.
    pitch: int

    @classmethod
    def of(cls, layout: Layout) -> Self:
        pitch = (layout.columns // SIZE + 4) * SIZE
        shape = layout.rows, layout.columns, layout.height, layout.width
        return cls(*map(int, (*shape, layout.tall_strips, layout.tall_lanes, layout.uneven, pitch)))


@inline
def offset(grid: Grid, row: int) -> int:
    """Return the index of a row's first word."""
    return SIZE + row * grid.pitch


@inline
def locate(grid: Grid, y: int) -> tuple[int, int]:
    """Find the row of words that holds row y of the lattice, and the first lane of its strip."""
    if y < grid.tall_strips * grid.height:
        return y % grid.height, y // grid.height * grid.width
    y -= grid.tall_strips
    return y % (grid.height - 1), y // (grid.height - 1) * grid.width


@inline
def used_lanes(grid: Grid, row: int) -> int:
    """Return a mask of the lanes that hold spins in this row. Short strips have none in the last."""
    return grid.tall_lanes if row == grid.height - 1 else -1


@inline
def wrap(words: Words, grid: Grid, row: int) -> None:
    """Renew the copies at the two ends of a row."""
    first = offset(grid, row)
    words[first - 1] = words[first + grid.columns - 1]
    words[first + grid.columns] = words[first]


@inline
def fetch(words: Words, index: int, stride: int) -> Vector:
    """Load a vector of consecutive words or, with a stride of 2, of every other word."""
    return load(words, index) if stride == 1 else evens(load(words, index), load(words, index + SIZE))


@inline
def above(words: Words, grid: Grid, row: int, index: int, stride: int) -> Vector:
    """Load the upper neighbours of the vector at `index`.

    Above a strip lies the last row of the strip before, which is in other lanes.
    """
    if row > 0:
        return fetch(words, index - grid.pitch, stride)
    last = index + (grid.height - 1) * grid.pitch
    ends = fetch(words, last, stride)
    if grid.uneven:
        ends = select(grid.tall_lanes, ends, fetch(words, last - grid.pitch, stride))
    return rotate_right(ends, -grid.width)


@inline
def below(words: Words, grid: Grid, row: int, index: int, stride: int) -> Vector:
    """Load the lower neighbours of the vector at `index`."""
    if row < grid.height - 1 - grid.uneven:
        return fetch(words, index + grid.pitch, stride)
    next_strip = rotate_right(fetch(words, index - row * grid.pitch, stride), grid.width)
    if row == grid.height - 1:
        return next_strip
    return select(grid.tall_lanes, fetch(words, index + grid.pitch, stride), next_strip)
