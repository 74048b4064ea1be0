"""The levels of a histogram: the values of the conjugate that were seen, and one unseen beyond each end."""

import math

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.rare_events import affordable_excitation
from latticebench.statistics import weights
from latticebench_tasks.reweight.parameters import levels_in_all, levels_of_a_source
from latticebench_tasks.reweight.sources import Source, conjugate_of


def place_samples(sources: list[Source]) -> tuple[list[NDArray[np.int64]], int]:
    """Number the level of each sample of each source, and count the levels.

    Each source is cut into narrow bins, which is quicker than sorting it. A bin of discrete spins seldom
    holds more than one value, and bins that hold the same value are one level.
    """
    sites = sources[0].model.sites
    last_bin = levels_of_a_source(sites) - 1
    bins, members = [], []
    for source in sources:
        values = source.conjugates
        own_bins = np.rint((values - values.min()) * (last_bin / (np.ptp(values) or 1))).astype(np.intp)
        own_members = np.full(last_bin + 1, np.nan)
        own_members[own_bins] = values  # Any one of a bin's values stands for it.
        own_members[np.isnan(own_members)] = own_members[0]
        bins.append(own_bins)
        members.append(own_members)
    distinct = np.unique(members)
    edges = distinct[:: math.ceil(len(distinct) / levels_in_all(sites))]
    levels = np.searchsorted(edges, members, "right") - 1
    return [own[chosen] for own, chosen in zip(levels, bins, strict=True)], len(edges)


def unseen_levels(sources: list[Source]) -> tuple[float, float]:
    """Return the lowest and highest levels that the samples may have missed. Their weights limit trust.

    Besides the tails, frozen chains miss their first excitation, and those near a first-order line may miss
    a whole phase.
    """
    first, last = sources[0], sources[-1]
    model, axis = first.model, first.axis
    lowest = min(source.conjugates.min() for source in sources)
    highest = max(source.conjugates.max() for source in sources)
    low = min(lowest, -weights.unseen(-first.conjugates))
    high = max(highest, weights.unseen(last.conjugates))
    if not model.site.discrete:
        return low, high
    rival_below, rival_above = (source.model.free_energy_gap < math.inf for source in (first, last))
    if axis in model.slopes:
        # The ideal phases bound the slope, and one site changes it by about its factor.
        ideal, step = conjugate_of(model, axis, model.ideal_phases()), abs(model.slopes[axis].factor)
        low = min(low, ideal.min() if rival_below else max(low - step, ideal.min()))
        high = max(high, ideal.max() if rival_above else min(high + step, ideal.max()))
        return low, high
    high = max(high, lowest + affordable_excitation(last.model, last.value, len(last.conjugates)))
    if rival_below:
        low = min(low, conjugate_of(model, axis, model.ideal_phases()).min())
    if rival_above:
        high += model.sites * last.value / 2
    return low, high
