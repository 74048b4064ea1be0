"""How a batch is divided among blocks and threads. No choice here changes a bit of the result."""

from dataclasses import dataclass
from typing import Self

from latticebench.ising.contract import Batch
from latticebench_cupy.source import MAX_THREADS, WARP

THREADS_A_MULTIPROCESSOR = 4096  # Several times what one holds, so that the last wave is a small share.
SHARED_BLOCK_THREADS = 256
LONGEST_MARCH = 16
WORDS_IN_A_LAUNCH_TIME = 2**14  # What one block sweeps in about the time that a launch costs.


def ceiling(amount: int, unit: int) -> int:
    return -(-amount // unit)


@dataclass(frozen=True)
class Launches:
    resident: bool
    """Whether one block keeps each group for a whole call. If not, each stage is a launch."""
    threads: int
    march: int
    sweep_blocks: int
    """Blocks to a group in a Metropolis phase."""
    blocks: int
    """Blocks to a group in every other stage."""

    @classmethod
    def choose(cls, batch: Batch, multiprocessors: int) -> Self:
        layout, groups = batch.layout, len(batch.points) * batch.layout.groups
        pairs, wanted = (
            ceiling(layout.columns, 2),
            ceiling(multiprocessors * THREADS_A_MULTIPROCESSOR, groups),
        )
        cost = max(point.update.cost for point in batch.points)
        if groups >= 4 * multiprocessors or layout.words * cost <= WORDS_IN_A_LAUNCH_TIME:
            bands = max(1, min(layout.height, min(wanted, MAX_THREADS) // pairs))
            march = ceiling(layout.height, bands)
            threads = min(ceiling(pairs * ceiling(layout.height, march), WARP) * WARP, MAX_THREADS)
            return cls(True, threads, march, 1, 1)
        march = max(1, min(LONGEST_MARCH, pairs * layout.height // wanted))
        sweep_blocks = ceiling(pairs * ceiling(layout.height, march), SHARED_BLOCK_THREADS)
        blocks = ceiling(min(layout.words, wanted), SHARED_BLOCK_THREADS)
        return cls(False, SHARED_BLOCK_THREADS, march, sweep_blocks, blocks)
