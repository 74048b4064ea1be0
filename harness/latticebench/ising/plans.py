"""A batch as flat tables, for kernels that are compiled and cannot read Python objects."""

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Batch
from latticebench.ising.layout import Layout
from latticebench.ising.model import SquareIsing
from latticebench.sampling import stream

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
        ("planes", np.uint32, (32, 4)),
    ]
)


def planes(model: SquareIsing) -> NDArray[np.int64]:
    """Row k has the k-th highest bit of four numbers, each as all ones or all zeros.

    They are the threshold of a spin with no unsatisfied bond, the changes to it (by XOR) for a first
    and for a second such bond, and the threshold to cut a bond.
    """
    none, one, more, cut = model.thresholds()
    return (np.array([none, none ^ one, one ^ more, cut]) >> np.arange(31, -1, -1)[:, None] & 1) * stream.WORD


class Plans:
    """The table with one `PLAN` for each point of a batch."""

    def __init__(self, batch: Batch) -> None:
        self._moves = np.array([point.update.moves for point in batch.points])
        self._table = np.zeros(len(batch.points), PLAN)
        for plan, point in zip(self._table, batch.points, strict=True):
            plan["key0"], plan["key1"] = point.key
            plan["antiparallel"] = stream.WORD if point.model.coupling < 0 else 0
            plan["planes"] = planes(point.model)
            for name in "sweeps", "cluster", "seeds":
                plan[name] = getattr(point.update, name)

    def at(self, done: NDArray[np.int64], thin: NDArray[np.int64]) -> NDArray[np.void]:
        table = self._table.copy()
        table["move"], table["thin"] = done * self._moves, thin
        return table


def phase_table(layout: Layout) -> NDArray[np.int32]:
    return np.array(layout.phases(), np.int32)
