"""A batch as flat tables, for kernels that are compiled and cannot read Python objects."""

import numpy as np
from numpy.typing import NDArray

from latticebench import stream
from latticebench.ising.contract import Batch
from latticebench.ising.layout import Layout

PLAN = np.dtype(
    [
        ("move", np.int64),  # The number of the next move.
        ("thin", np.int64),
        ("key0", np.uint32),
        ("key1", np.uint32),
        ("antiparallel", np.uint32),  # All ones if a satisfied bond joins opposite spins.
        ("sweeps", np.uint32),
        ("cluster", np.uint32),
        ("seeds", np.uint32),
        ("padding", np.uint64),  # So that a GPU loads each row of planes in one instruction.
        ("planes", np.uint32, (32, 4)),  # [k, t] is all ones if threshold t has its k-th highest bit set.
    ]
)


class Plans:
    """One `PLAN` for each point."""

    def __init__(self, batch: Batch) -> None:
        self._moves = np.array([point.update.moves for point in batch.points])
        self._table = np.zeros(len(batch.points), PLAN)
        for row, point in enumerate(batch.points):
            update, antiparallel = point.update, stream.WORD * (point.model.coupling < 0)
            planes = (np.array(point.model.thresholds()) >> np.arange(31, -1, -1)[:, None] & 1) * stream.WORD
            self._table[row] = (
                0,
                0,
                *point.key,
                antiparallel,
                update.sweeps,
                update.cluster,
                update.seeds,
                0,
                planes,
            )

    def at(self, done: NDArray[np.int64], thin: NDArray[np.int64]) -> NDArray[np.void]:
        table = self._table.copy()
        table["move"], table["thin"] = done * self._moves, thin
        return table


def phase_table(layout: Layout) -> NDArray[np.int32]:
    return np.array(layout.phases(), np.int32)
