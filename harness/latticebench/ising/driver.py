"""Driving open chains in calls of bounded time and memory, and checking what comes back."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError, InputError
from latticebench.ising.contract import Batch, Records, Sampler
from latticebench.ising.layout import LANES
from latticebench.plugins.guards import checked
from latticebench.sampling import bits, stream

BYTES_PER_CALL = 2**24
LEAST_WORDS = 64

Steps = NDArray[np.int64]


def bytes_per_record(batch: Batch, configurations: bool) -> int:
    return (
        len(batch.points) * batch.layout.chains * (16 + configurations * bits.packed_size(batch.layout.sites))
    )


class Driver:
    def __init__(self, sampler: Sampler, batch: Batch, start: NDArray[np.uint32], threads: int) -> None:
        self.batch, self.budget = batch, sampler.updates_per_call
        self.sweeps = sampler.sweeps_per_call
        self.chains = sampler.open(batch, start, threads)
        self.done: Steps = np.zeros(len(batch.points), np.int64)
        self.moves = np.array([point.update.moves for point in batch.points], float)
        self.costs = np.array([point.update.cost for point in batch.points], float)

    def advance(self, steps: Steps) -> None:
        while steps.any():
            part = -(-steps // int(np.ceil(self._work(steps) / self.budget)))
            self._call(part, 1, False)
            steps = steps - part

    def record(self, thin: Steps, count: int, configurations: bool) -> Iterator[Records]:
        """`count` records of every chain, a block at a time."""
        room = BYTES_PER_CALL // bytes_per_record(self.batch, configurations)
        block = max(1, int(min(self.budget // self._work(thin), room)))
        for first in range(0, count, block):
            if self._work(thin) > self.budget:
                self.advance(thin)
                yield self._call(0 * thin, 1, configurations)
            else:
                yield self._call(thin, min(block, count - first), configurations)

    def _work(self, steps: Steps) -> float:
        """In site updates. Spare lanes cost as much as used ones, and the smallest sweep is not free."""
        layout = self.batch.layout
        sweep = LANES * max(layout.words, LEAST_WORDS)
        alone = (float((steps * self.costs).max()) + 1) * self.budget / self.sweeps
        return max((float(steps @ self.costs) + 1) * sweep * layout.groups, alone)

    def _call(self, thin: Steps, count: int, configurations: bool) -> Records:
        if ((self.done + thin * float(count)) * self.moves).max() >= stream.MOVE_LIMIT:
            raise InputError("a chain may make at most 2^56 moves")
        records = self.chains.record(self.done.copy(), thin.copy(), count, configurations)
        self.done += thin * count
        layout = self.batch.layout
        shape = len(thin), layout.chains, count
        if not isinstance(records, Records):
            raise ContractError(f"record returned {type(records).__name__}, not Records")
        checked(records.unlike, "record, for unlike,", shape, np.int64)
        checked(records.up, "record, for up,", shape, np.int64)
        size = configurations * bits.packed_size(layout.sites)
        checked(records.configurations, "record, for configurations,", (*shape, size), np.uint8)
        return records
