"""The random stream, 16 addresses at a time."""

from typing import Any, NamedTuple

from latticebench.sampling.stream import KEY_INCREMENTS, MULTIPLIERS
from latticebench_numba.jit import inline
from latticebench_numba.simd import SIZE, Vector, broadcast, multiply_even, odd_to_even, shuffle

Block = tuple[Vector, Vector, Vector, Vector]
State = tuple[Vector, Vector, Vector, Vector, Vector, Vector]

merge_evens = shuffle(i if i % 2 == 0 else SIZE + i - 1 for i in range(SIZE))


class Move(NamedTuple):
    """The part of an address that one move of one group shares."""

    key0: int
    key1: int
    group: int
    number: int
    plan: Any


@inline
def mix(state: State) -> State:
    """One round, in the even elements. The odd ones take the high halves of the products."""
    c0, c1, c2, c3, k0, k1 = state
    p0, p1 = multiply_even(c0, MULTIPLIERS[0]), multiply_even(c2, MULTIPLIERS[1])
    c0, c1, c2, c3 = odd_to_even(p1) ^ c1 ^ k0, p1, odd_to_even(p0) ^ c3 ^ k1, p0
    return c0, c1, c2, c3, k0 + KEY_INCREMENTS[0], k1 + KEY_INCREMENTS[1]


@inline
def even_blocks(move: Move, tag: int, index: Vector) -> State:
    """Ten rounds, written out because LLVM leaves such a loop rolled where registers are narrow."""
    counter = broadcast(move.number), index, broadcast(move.group), broadcast(tag)
    state = mix(mix(mix(mix(mix((*counter, broadcast(move.key0), broadcast(move.key1)))))))
    return mix(mix(mix(mix(mix(state)))))


@inline
def random_words(move: Move, purpose: int, index: Vector, block: int) -> Block:
    tag = (move.number >> 32 << 8) | (purpose << 3) | block
    a, b = even_blocks(move, tag, index), even_blocks(move, tag, odd_to_even(index))
    return merge_evens(a[0], b[0]), merge_evens(a[1], b[1]), merge_evens(a[2], b[2]), merge_evens(a[3], b[3])
