"""The samples of one point, reduced to what reweighting in one parameter needs.

A sample's weight is exp(-beta x conjugate), where beta falls as the parameter rises. For the temperature
those are 1/T and the energy. For any other parameter p they are -p/T and minus the slope of the energy by p.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from latticebench.data.blocks import Block
from latticebench.sampling.model import LatticeModel, Series
from latticebench.statistics import weights
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.shared.independence import assess

SAMPLES_IN_COMMON = 10


def slope_of(model: LatticeModel, axis: str, series: Series) -> Floats | None:
    """Return the derivative of the energy per site by the parameter, unless that is the temperature."""
    if axis not in model.slopes:
        return None
    name, factor = model.slopes[axis]
    return factor * series[name]


def conjugate_of(model: LatticeModel, axis: str, series: Series) -> Floats:
    slope = slope_of(model, axis, series)
    return model.sites * (series["energy"] if slope is None else -slope)


@dataclass(frozen=True)
class Source:
    model: LatticeModel
    axis: str
    """The parameter that is varied."""
    series: Series
    conjugates: Floats
    tau: float
    blocks: int
    """The independent blocks that the samples make, for the jackknife."""
    distant: float
    """The factor of `tau` that comes from rows too far apart for those blocks to see."""

    @property
    def value(self) -> float:
        return getattr(self.model, self.axis)

    def extreme(self, sign: int) -> float:
        """Return the most of sign x conjugate that several independent samples reach."""
        rank = math.ceil(2 * self.tau * SAMPLES_IN_COMMON)
        if rank > len(self.conjugates):
            return -math.inf
        return np.partition(sign * self.conjugates, -rank)[-rank]


def source_of(block: Block, axis: str) -> Source:
    model, series, split = block.model, block.series(), block.split
    if block.ours:
        tau, distant = split.slowest(map(split.table, model.watched(series).values())).tau, 1.0
    else:
        found = assess(block, model, series)
        tau, distant = found.tau, found.distant
    # Samples that may not be in equilibrium count as one block, so nothing that rests on them is trusted.
    blocks = weights.independent_blocks(split, tau) if block.equilibrated else 1
    return Source(model, axis, series, conjugate_of(model, axis, series), tau * distant, blocks, distant)


def overlapping_runs(sources: list[Source]) -> list[list[Source]]:
    """Cut sources that are in order wherever two neighbours share too few levels to be joined."""
    runs = [[sources[0]]]
    for lower, higher in pairwise(sources):
        if lower.extreme(1) < -higher.extreme(-1):
            runs.append([])
        runs[-1].append(higher)
    return runs
