"""The RBM's products of a matrix of spins with a matrix of reals, by table look-up.

Four rows of reals have 16 signed sums. With those in a table, four spins cost one addition in place of
four multiplications. A panel is 32 columns of reals, and a tile is 32 rows of a panel: one word of spins.
"""

from latticebench.rbm.contract import Reals
from latticebench_numba.jit import compiled, inline
from latticebench_numba.simd import SIZE, Vector, Words, load, shuffle, store
from latticebench_numba.simd_floats import get_floats, put_floats

PANEL = 32
TILE = PANEL * PANEL
TABLES = 8 * 16 * PANEL

zip_low = shuffle(n // 2 + SIZE * (n % 2) for n in range(SIZE))
zip_high = shuffle(n // 2 + SIZE * (n % 2) + SIZE // 2 for n in range(SIZE))


@inline
def signed_sums(first: Vector, second: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the four sums +-first +-second, in the order of the two bits that give the signs."""
    both = first + second
    return both * -1.0, first - second, second - first, both


@compiled
def accumulate(sums: Reals, words: Words, count: int, tile: Reals, tables: Reals) -> None:
    """Add to each of `count` rows of the panel `sums` its word of spins times the tile."""
    for nibble in range(8):
        for half in range(2):
            row = 8 * nibble + half
            low = signed_sums(get_floats(tile, row), get_floats(tile, row + 2))
            high = signed_sums(get_floats(tile, row + 4), get_floats(tile, row + 6))
            for entry in range(16):
                put_floats(tables, 2 * (16 * nibble + entry) + half, low[entry & 3] + high[entry >> 2])
    for row in range(count):
        word, left, right = words[row], get_floats(sums, 2 * row), get_floats(sums, 2 * row + 1)
        for nibble in range(8):
            entry = 2 * (16 * nibble + (word >> 4 * nibble & 15))
            left, right = left + get_floats(tables, entry), right + get_floats(tables, entry + 1)
        put_floats(sums, 2 * row, left)
        put_floats(sums, 2 * row + 1, right)


@inline
def interleave_twice(source: Reals, start: int, pitch: int, target: Reals, end: int, stride: int) -> None:
    """Do two of the four perfect shuffles that transpose 16 vectors.

    The vectors are `pitch` apart in the source, and `stride` apart in the target.
    """
    for row in range(4):
        a, b = load(source, start + row * pitch), load(source, start + (row + 4) * pitch)
        c, d = load(source, start + (row + 8) * pitch), load(source, start + (row + 12) * pitch)
        low, high = (zip_low(a, c), zip_low(b, d)), (zip_high(a, c), zip_high(b, d))
        store(target, end + 4 * row * stride, zip_low(*low))
        store(target, end + (4 * row + 1) * stride, zip_high(*low))
        store(target, end + (4 * row + 2) * stride, zip_low(*high))
        store(target, end + (4 * row + 3) * stride, zip_high(*high))


@compiled
def transpose(tile: Reals, out: Reals, spare: Reals) -> None:
    """Write the transpose of a tile to `out`."""
    for row in range(0, PANEL, SIZE):
        for column in range(0, PANEL, SIZE):
            interleave_twice(tile, row * PANEL + column, PANEL, spare, 0, SIZE)
            interleave_twice(spare, 0, SIZE, out, column * PANEL + row, PANEL)
