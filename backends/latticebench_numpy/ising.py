"""The reference `ising-sample` kernel."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Batch, Cluster, Point, Sampler
from latticebench.ising.layout import LANES, Layout
from latticebench.ising.plain import ArrayChains, Spins
from latticebench_numpy.ising_clusters import swendsen_wang, wolff
from latticebench_numpy.ising_metropolis import sweep
from latticebench_numpy.philox import Draws


def advance(layout: Layout, spins: Spins, point: Point, steps: range) -> Spins:
    """Make these steps. A step is some Metropolis sweeps, and then perhaps a cluster move."""
    model, update = point.model, point.update
    for move in range(steps.start * update.moves, steps.stop * update.moves):
        draws = Draws(point.key, move, layout)
        if move % update.moves < update.sweeps:
            spins = sweep(spins, model, draws)
        elif update.cluster == Cluster.WOLFF:
            spins = wolff(spins, model, draws, update.seeds)
        else:
            spins = swendsen_wang(spins, model, draws)
    return spins


class NumpySampler(Sampler):
    updates_per_call = 2**24

    def open(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> ArrayChains:
        spins = [batch.layout.unpack(words) for words in start]
        return ArrayChains(batch, spins, partial(advance, batch.layout))

    def memory(self, batch: Batch, threads: int) -> int:
        clusters = any(point.update.cluster for point in batch.points)
        sites = LANES * batch.layout.groups * batch.layout.words
        working_bytes_a_site = 96 if clusters else 20
        return (len(batch.points) + working_bytes_a_site) * sites


SAMPLER = NumpySampler()
