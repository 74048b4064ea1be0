"""Samplers on plain int8 arrays, adapted to the resident-state contract."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError
from latticebench.ising.contract import Batch, Point, Records, Sampler
from latticebench.ising.model import count_unlike
from latticebench.sampling import bits
from latticebench.sampling.plain import PlainSampler

PLAIN_ALGORITHMS = ("metropolis", "wolff", "swendsen-wang")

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
                steps = range(done[p] + r * thin[p], done[p] + (r + 1) * thin[p])
                if steps:
                    self.spins[p] = self.advance(self.spins[p], point, steps)
                records.unlike[p, :, r] = count_unlike(self.spins[p])
                records.up[p, :, r] = (self.spins[p] > 0).sum(axis=(1, 2))
                if configurations:
                    records.configurations[p, :, r] = bits.pack(self.spins[p])
        return records


class UnpackedSampler(Sampler):
    """A plain sampler, in the form of the contract."""

    updates_per_call = sweeps_per_call = 2**62  # The seeds follow the calls, so steps are never divided.

    def __init__(self, plain: PlainSampler) -> None:
        if not set(plain.algorithms) <= set(PLAIN_ALGORITHMS):
            raise ContractError(f"algorithms must be a list from {PLAIN_ALGORITHMS}, not {plain.algorithms}")
        self.plain, self.algorithms = plain, plain.algorithms

    def open(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> ArrayChains:
        return ArrayChains(batch, [batch.layout.unpack(words) for words in start], self.advance)

    def memory(self, batch: Batch, threads: int) -> int:
        return (len(batch.points) + 16) * batch.layout.chains * batch.layout.sites

    def advance(self, spins: Spins, point: Point, steps: range) -> Spins:
        return self.plain.run(spins, point.model, point.update.algorithm, point.key, steps)


def as_sampler(kernel: Sampler | PlainSampler) -> Sampler:
    return UnpackedSampler(kernel) if isinstance(kernel, PlainSampler) else kernel
