"""Histograms of the other models, in the temperature or in the crystal field."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from latticebench.data.blocks import Block
from latticebench.ising.observables import NAMES
from latticebench.spins import observables
from latticebench.statistics import weights
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.reweight.histograms import Histograms, Source, correlation
from latticebench_tasks.reweight.parameters import BINS


def model_source(block: Block, axis: str) -> Source:
    """A sample's energy per site is `fixed` + D x `slope`, where the slope is 0 unless D is varied."""
    model, series = block.point, block.series()
    fixed, absolute = series["energy"], np.abs(series["magnetization"])
    memory = correlation(block, [fixed, absolute, *([series["occupancy"]] if "occupancy" in series else [])])
    energies, slope = fixed * model.sites, 0 * fixed
    if axis == "crystal_field":
        slope = series["occupancy"]
        energies, fixed = -np.rint(slope * model.sites), fixed - model.crystal_field * slope
    source = Source(model, getattr(model, axis), energies, (fixed, slope, absolute), *memory)
    # With no blocks to its name, nothing that rests on it is trusted.
    return source if all(part.equilibrated for part in block.parts) else replace(source, blocks=1)


class ModelHistograms(Histograms):
    def __init__(self, sources: list[Source], axis: str) -> None:
        self.axis, self.origins = axis, [values.mean() for values in sources[len(sources) // 2].series[:2]]
        super().__init__(sources)

    def beta(self, values: Floats) -> Floats:
        return 1 / values if self.axis == "temperature" else -values / self.model.temperature

    def _unseen(self, sources: list[Source], energies: Floats) -> tuple[float, float]:
        """Near a first-order line a whole phase may be missing, however well the samples overlap a target."""
        model, (cold, hot) = self.model, (sources[0], sources[-1])
        low = min(energies.min(), -weights.unseen(-cold.energies))
        high = max(energies.max(), weights.unseen(hot.energies))
        rivals = [model.description.rivalry(source.model) < math.inf for source in (cold, hot)]
        if self.axis == "crystal_field":
            return -model.sites if rivals[0] else max(low - 1, -model.sites), 0 if rivals[1] else min(
                high + 1, 0
            )
        if model.discrete:
            high = max(high, energies.min() + observables.excitation(hot.model, len(hot.energies)))
        if rivals[0]:
            low = min(low, model.sites * observables.phases(model)[0].min())
        return low, high + rivals[1] * model.sites * hot.value / 2

    def _place(self, sources: list[Source]) -> NDArray[np.int64]:
        """A level is a distinct energy or, where a source has too many, the mean of a narrow bin."""
        edges = []
        for source in sources:
            distinct = np.unique(source.energies)
            edges.append(distinct if len(distinct) <= BINS else np.linspace(distinct[0], distinct[-1], BINS))
        energies = np.concatenate([source.energies for source in sources])
        bins = np.searchsorted(np.unique(np.concatenate(edges)), energies, "right")
        level_of = (np.cumsum(np.bincount(bins) > 0) - 1)[bins]
        self.offset = float(np.median(sources[len(sources) // 2].energies))
        seen = np.bincount(level_of, energies - self.offset) / np.bincount(level_of)
        self.energies = np.append(seen, np.subtract(self._unseen(sources, energies), self.offset))
        return level_of

    def _moments(self, source: Source) -> list[Floats]:
        fixed, slope, absolute = source.series
        fixed, slope, square = fixed - self.origins[0], slope - self.origins[1], absolute**2
        return [
            np.ones(len(fixed)),
            fixed,
            slope,
            fixed**2,
            fixed * slope,
            slope**2,
            absolute,
            square,
            square**2,
        ]

    def _observables(self, sums: Floats, targets: Floats) -> dict[str, Floats]:
        means, thermal = sums[1:] / sums[0], self.axis == "temperature"
        temperature, field = (targets, 0.0) if thermal else (self.model.temperature, targets)
        energy = means[0] + field * means[1]
        variance = np.maximum(means[2] + field * (2 * means[3] + field * means[4]) - energy**2, 0)
        energy += self.origins[0] + field * self.origins[1]
        return observables.from_moments(self.model.sites, temperature, energy, variance, means[5:])

    def _least_errors(self, sums: Floats, targets: Floats, heaviest: Floats) -> dict[str, Floats]:
        least = {name: np.zeros(len(targets)) for name in NAMES}
        energies = self._observables(sums, targets)["energy"]
        for n in np.flatnonzero((heaviest <= weights.HEAVIEST_SAMPLE) & self.model.discrete):
            model = replace(self.model, **{self.axis: float(targets[n])})
            for name, shift in observables.unseen(
                model, energies[n], sums[6:, n] / sums[0, n], 1 / heaviest[n]
            ).items():
                least[name][n] = shift
        return least
