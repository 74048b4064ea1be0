"""The random stream: Philox4x32-10, addressed by what each number is for (docs/stream.md).

Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (SC11).
"""

import hashlib
from decimal import Context, Decimal
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

VERSION = 1
MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_INCREMENTS = (0x9E3779B9, 0xBB67AE85)
ROUNDS = 10
MOVE_LIMIT = 2**56
WORD = 0xFFFFFFFF

# Decimal arithmetic is correctly rounded, so thresholds do not depend on a platform's libm.
EXACT = Context(prec=40)

Key = tuple[int, int]


class Purpose(IntEnum):
    """What a random number is for. This is part of its address."""

    SWEEP = 0
    RIGHT_BOND = 1
    DOWN_BOND = 2
    CLUSTER_COIN = 3
    CLUSTER_SEED = 4
    START = 5
    WALL = 6
    SIGN = 7
    PLAIN_SEED = 8
    FIELD_SWEEP = 9
    FIELD_BOND = 10
    RBM_HIDDEN = 11
    RBM_VISIBLE = 12
    SPIN_SWEEP = 14
    SPIN_BOND = 15
    SPIN_JUMP = 16
    SPIN_SWAP = 17
    SPIN_MIRROR = 18
    FIELD_SIGN = 22


def derive_key(seed: int, *values: str | int | float) -> Key:
    """Hash a seed and the values that name a parameter point."""
    fields = [(value + 0.0).hex() if isinstance(value, float) else str(value) for value in values]
    digest = hashlib.sha256(" ".join([f"latticebench/{VERSION}", str(seed), *fields]).encode()).digest()
    return int.from_bytes(digest[:4], "little"), int.from_bytes(digest[4:8], "little")


def threshold(probability: Decimal) -> int:
    """Return the integer t for which a 32-bit uniform u has u < t with this probability."""
    return min(round(EXACT.multiply(probability, 2**32)), WORD)


def philox(counter: tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike], key: Key) -> NDArray[np.uint32]:
    """Return the four output words, along a new first axis, for counter words that broadcast together."""
    start: list[NDArray[Any]] = [np.asarray(word, np.uint64) for word in counter]
    c0, c1, c2, c3 = start
    k0, k1 = key
    for _ in range(ROUNDS):
        p0, p1 = c0 * MULTIPLIERS[0], c2 * MULTIPLIERS[1]
        c0, c1, c2, c3 = (p1 >> 32) ^ c1 ^ k0, p1 & WORD, (p0 >> 32) ^ c3 ^ k1, p0 & WORD
        k0, k1 = (k0 + KEY_INCREMENTS[0]) & WORD, (k1 + KEY_INCREMENTS[1]) & WORD
    return np.array([c0, c1, c2, c3], np.uint32)


def words(
    key: Key, purpose: Purpose, move: ArrayLike, group: ArrayLike, index: ArrayLike, block: ArrayLike = 0
) -> NDArray[np.uint32]:
    """Return the four random words at each address."""
    move, block = np.asarray(move, np.uint64), np.asarray(block, np.uint64)
    return philox((move & WORD, index, group, (move >> 32 << 8) | (int(purpose) << 3) | block), key)


def start_words(key: Key, chains: NDArray[np.int64], sites: int) -> NDArray[np.uint32]:
    """Return a word for each site of the chains with these numbers, from which they start at random."""
    drawn = words(key, Purpose.START, 0, np.arange(-(-sites // 4)), chains[:, None])
    return np.moveaxis(drawn, 0, -1).reshape(len(chains), 4 * drawn.shape[-1])[:, :sites]


def coins(key: Key, chains: int, records: slice) -> NDArray[np.bool_]:
    """Toss a fair coin for each [chain, record]. One word serves 32 chains."""
    numbers = np.arange(records.start, records.stop)[:, None]
    groups = np.arange(-(-chains // 32))
    drawn = words(key, Purpose.SIGN, numbers, groups, 0)[0].astype("<u4")
    return np.unpackbits(drawn.view(np.uint8), axis=1, count=chains, bitorder="little").T.astype(bool)
