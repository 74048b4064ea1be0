"""Samplers on plain int8 arrays, adapted to the resident-state contract."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError
from latticebench.ising.contract import ALGORITHMS, Batch, Point, Records, Sampler
from latticebench.ising.model import Ising, count_unlike
from latticebench.plugins.watchdog import WATCHDOG
from latticebench.sampling import bits, stream

Spins = NDArray[np.int8]


@dataclass
class ArrayChains:
    """Chains kept as int8[chains, rows, columns] for each point, and measured by counting."""

    batch: Batch
    spins: list[Spins]
    advance: Callable[[Spins, Point, range], Spins]
    """Returns the spins after the steps with these numbers."""

    def record(
        self, done: NDArray[np.int64], thin: NDArray[np.int64], count: int, configurations: bool
    ) -> Records:
        records = Records.zeros(self.batch, count, configurations)
        for p, point in enumerate(self.batch.points):
            for r in range(count):
                if steps := range(done[p] + r * thin[p], done[p] + (r + 1) * thin[p]):
                    self.spins[p] = self.advance(self.spins[p], point, steps)
                records.unlike[p, :, r] = count_unlike(self.spins[p])
                records.up[p, :, r] = (self.spins[p] > 0).sum(axis=(1, 2))
                if configurations:
                    records.configurations[p, :, r] = bits.pack(self.spins[p])
        return records


class PlainSampler(Sampler):
    """An `ising-sample` kernel made from one function, with no packing and no stream.

    `advance(spins, model, algorithm, steps, seed)` returns int8[chains, rows, columns] after that
    many steps. It may update `spins` in place. The seed is a fresh 32-bit integer for each call.
    It raises `UnsupportedError` for a model that it does not cover.
    """

    updates_per_call = sweeps_per_call = 2**62  # The seeds follow the calls, so steps are never divided.

    def __init__(
        self,
        advance: Callable[[Spins, Ising, str, int, int], Spins],
        algorithms: Collection[str] = ("metropolis",),
    ) -> None:
        if not algorithms or not set(algorithms) <= set(ALGORITHMS[:3]):
            raise ContractError(f"algorithms must be a list from {ALGORITHMS[:3]}, not {algorithms!r}")
        self.advance = advance
        self.algorithms = tuple(algorithms)

    def open(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> ArrayChains:
        return ArrayChains(batch, [batch.layout.unpack(words) for words in start], self._advance)

    def memory(self, batch: Batch, threads: int) -> int:
        return (len(batch.points) + 16) * batch.layout.chains * batch.layout.sites

    def _advance(self, spins: Spins, point: Point, steps: range) -> Spins:
        seed = int(stream.words(point.key, stream.Purpose.PLAIN_SEED, steps.start, 0, 0)[0])
        returned = self.advance(spins, point.model, point.update.algorithm, len(steps), seed)
        advanced = np.asarray(returned)
        WATCHDOG.wind()
        if advanced.shape != spins.shape:
            raise ContractError(
                f"the sampler returned {type(returned).__name__} of shape {advanced.shape}, not {spins.shape}"
            )
        if (wrong := (advanced != 1) & (advanced != -1)).any():
            place = "chain {}, row {}, column {}".format(*np.argwhere(wrong)[0])
            raise ContractError(f"the sampler returned {advanced[wrong][0]} at {place}, not -1 or +1")
        return advanced.astype(np.int8)
