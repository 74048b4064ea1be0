"""How an Ising batch is divided among blocks and threads. No choice here changes the result."""

from dataclasses import dataclass
from typing import Self

from latticebench.ising.contract import Batch
from latticebench_cupy.source import MAX_THREADS, SHARED_BLOCK_THREADS, WARP, ceiling

THREADS_A_MULTIPROCESSOR = 4096  # Several times what one holds, so that the last wave is a small share.
LONGEST_MARCH = 16
WORDS_IN_A_LAUNCH_TIME = 2**14  # What one block sweeps in about the time that a launch costs.


@dataclass(frozen=True)
class Launches:
    resident: bool
    """Whether one block keeps each group for a whole call. If not, each stage is a launch."""
    threads: int
    """Threads to a block."""
    march: int
    """Rows that one thread goes down in a Metropolis phase."""
    sweep_blocks: int
    """Blocks to a group in a Metropolis phase."""
    blocks: int
    """Blocks to a group in every other stage."""

    @classmethod
    def choose(cls, batch: Batch, multiprocessors: int) -> Self:
        """Keep groups resident if they are many or small, and otherwise spread each over many blocks."""
        layout = batch.layout
        groups = len(batch.points) * layout.groups
        pairs = ceiling(layout.columns, 2)  # A thread takes a pair of columns.
        wanted = ceiling(multiprocessors * THREADS_A_MULTIPROCESSOR, groups)  # Threads to a group.
        cost = max(point.update.cost for point in batch.points)
        if groups >= 4 * multiprocessors or layout.words * cost <= WORDS_IN_A_LAUNCH_TIME:
            bands = max(1, min(layout.height, min(wanted, MAX_THREADS) // pairs))
            march = ceiling(layout.height, bands)
            threads = min(ceiling(pairs * ceiling(layout.height, march), WARP) * WARP, MAX_THREADS)
            return cls(resident=True, threads=threads, march=march, sweep_blocks=1, blocks=1)
        march = max(1, min(LONGEST_MARCH, pairs * layout.height // wanted))
        sweep_blocks = ceiling(pairs * ceiling(layout.height, march), SHARED_BLOCK_THREADS)
        blocks = ceiling(min(layout.words, wanted), SHARED_BLOCK_THREADS)
        return cls(False, SHARED_BLOCK_THREADS, march, sweep_blocks, blocks)
