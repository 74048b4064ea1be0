"""The random stream, Philox4x32-10 as docs/stream.md defines it, at 16 addresses at a time."""

from typing import Any, NamedTuple

from latticebench.phi4.contract import UNIFORM_SHIFT
from latticebench.sampling.stream import KEY_INCREMENTS, MULTIPLIERS
from latticebench_numba.jit import compiled, inline
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    broadcast,
    multiply_even,
    odd_to_even,
    put,
    ramp,
    shuffle,
)
from latticebench_numba.simd_floats import to_floats

Block = tuple[Vector, Vector, Vector, Vector]
State = tuple[Vector, Vector, Vector, Vector, Vector, Vector]

BATCH = 64  # Vectors of words that the discrete and XY samplers draw at a time.

merge_evens = shuffle(i if i % 2 == 0 else SIZE + i - 1 for i in range(SIZE))


class Move(NamedTuple):
    """The part of an address that one move of one group shares."""

    key0: int
    key1: int
    group: int
    number: int
    plan: Any
    """The Ising kernel's plan. The other kernels pass 0."""


@inline
def mix(state: State) -> State:
    """Make one round, in the even elements. The odd ones take the high halves of the products."""
    c0, c1, c2, c3, k0, k1 = state
    p0, p1 = multiply_even(c0, MULTIPLIERS[0]), multiply_even(c2, MULTIPLIERS[1])
    c0, c1, c2, c3 = odd_to_even(p1) ^ c1 ^ k0, p1, odd_to_even(p0) ^ c3 ^ k1, p0
    return c0, c1, c2, c3, k0 + KEY_INCREMENTS[0], k1 + KEY_INCREMENTS[1]


@inline
def even_blocks(move: Move, tag: int, index: Vector) -> State:
    """Make ten rounds. They are written out, as LLVM leaves the loop rolled on narrow registers."""
    counter = broadcast(move.number), index, broadcast(move.group), broadcast(tag)
    state = mix(mix(mix(mix(mix((*counter, broadcast(move.key0), broadcast(move.key1)))))))
    return mix(mix(mix(mix(mix(state)))))


@inline
def random_words(move: Move, purpose: int, index: Vector, block: int) -> Block:
    """Draw the four words at each of 16 indices, the even and the odd elements apart."""
    tag = (move.number >> 32 << 8) | (purpose << 3) | block
    a, b = even_blocks(move, tag, index), even_blocks(move, tag, odd_to_even(index))
    return merge_evens(a[0], b[0]), merge_evens(a[1], b[1]), merge_evens(a[2], b[2]), merge_evens(a[3], b[3])


@compiled
def draw_words(words: Words, move: Move, purpose: int, index: int, count: int) -> None:
    """Draw at least `count` words for each of the 16 chains from `index` on.

    They come four to a group, from `move.group` on.
    """
    for n in range((count + 3) // 4):
        address = Move(move.key0, move.key1, move.group + n, move.number, 0)
        block = random_words(address, purpose, ramp(index, 1), 0)
        for k in range(4):
            put(words, 4 * n + k, block[k])


@inline
def uniform(words: Vector) -> Vector:
    """Turn random words into floats strictly between 0 and 1."""
    return (to_floats(words >> UNIFORM_SHIFT) + 0.5) * 2.0 ** (UNIFORM_SHIFT - 32)
