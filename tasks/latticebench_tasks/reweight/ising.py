"""Histograms of the Ising model, whose levels are the numbers U of unlike bonds."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from latticebench.data.blocks import Block
from latticebench.ising.observables import NAMES, from_sums, powers, smallest_event
from latticebench.statistics import weights
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.reweight.histograms import Histograms, Source, correlation

EXCITATION = 4  # The bonds of one spin.


def ising_source(block: Block) -> Source:
    model, (unlike, up) = block.model, block.counts()
    memory = correlation(block, [unlike, np.abs(2 * up - model.sites)])
    return Source(
        model,
        model.temperature,
        np.multiply(unlike - model.sites, 2 * model.coupling, dtype=np.float64),
        (unlike, up),
        *memory,
    )


class IsingHistograms(Histograms):
    def _levels(self, sources: list[Source]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The values of U seen, with one unseen beyond each end, and each sample's place among them."""
        highest = 2 * self.model.sites - 2 * self.model.rows * (self.model.rows % 2)
        unlike, ends = np.concatenate([source.series[0] for source in sources]), (sources[0], sources[-1])
        low = max(min(unlike.min() - EXCITATION, *(-int(weights.unseen(-end.series[0])) for end in ends)), 0)
        high = min(
            max(unlike.max() + EXCITATION, *(int(weights.unseen(end.series[0])) for end in ends)), highest
        )
        if high - low > 8 * len(unlike):
            levels = np.union1d(unlike, [low, high])
            return levels, np.searchsorted(levels, unlike)
        seen = np.zeros(high - low + 1, bool)
        seen[shifted := unlike - low] = seen[[0, -1]] = True
        return low + np.flatnonzero(seen), (np.cumsum(seen) - 1)[shifted]

    def _place(self, sources: list[Source]) -> NDArray[np.int64]:
        levels, level_of = self._levels(sources)
        self.origin = float(levels[len(levels) // 2])
        self.unlike = levels - self.origin
        self.energies = 2 * self.model.coupling * self.unlike
        self.offset = 2 * self.model.coupling * (self.origin - self.model.sites)
        return level_of

    def _moments(self, source: Source) -> list[Floats]:
        ones, _, _, *magnetic = powers(self.model, *source.series)
        return [ones, *magnetic]

    def _terms(self, sums: Floats) -> Floats:
        count, *magnetic = sums
        return np.array([count, count * self.unlike, count * self.unlike**2, *magnetic])

    def _observables(self, sums: Floats, targets: Floats) -> dict[str, Floats]:
        return from_sums(self.model, sums, self.origin, targets) | {"log_square": np.log(sums[4] / sums[0])}

    def _least_errors(self, sums: Floats, targets: Floats, heaviest: Floats) -> dict[str, Floats]:
        at_targets = replace(self.model, temperature=targets)
        return {name: smallest_event(at_targets, name) * heaviest for name in NAMES}
