"""What the discrete, XY and phi^4 samplers share: chains in groups of 16, one to each vector lane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench_numba.simd import SIZE, Words, aligned_zeros
from latticebench_numba.threads import run_all_or_none

UPDATES_WORTH_A_THREAD = 2**18


def into_groups(start: NDArray[Any]) -> Words:
    """Rearrange 32-bit values from [chain, value] to [group, value x chain in the group].

    Copies of the last chain fill the last group.
    """
    padded = np.pad(start.reshape(len(start), -1), [(0, -len(start) % SIZE), (0, 0)], "edge").view(np.uint32)
    groups = aligned_zeros(len(padded) // SIZE, padded.shape[1], SIZE)
    groups[:] = padded.reshape(len(groups), SIZE, -1).swapaxes(1, 2)
    return groups.reshape(len(groups), -1)


def share_groups(run: Callable[[int, int], None], groups: NDArray[Any], moves: int, threads: int) -> None:
    """Call run(rank, threads) in as many threads as the work is worth."""
    threads = max(1, min(threads, len(groups), groups.size * moves // UPDATES_WORTH_A_THREAD))
    run_all_or_none(lambda rank: run(rank, threads), threads)
