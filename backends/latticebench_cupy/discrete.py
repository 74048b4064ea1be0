"""The CuPy `discrete-sample` kernel."""

import cupy
import numpy as np

from latticebench.spins.contract import DiscretePlan, DiscreteSampler, Records, Spins
from latticebench_cupy.chains import ResidentChains
from latticebench_cupy.device import device_memory


class CupyDiscreteChains(ResidentChains):
    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        links = len(plan.pairs)
        with device_memory():
            tables = self.tables(plan, "pairs", "singles", "weights", "codes", "thresholds", "cuts", "gauge")
            offers = cupy.empty((self.chains, self.sites), np.int8)
            totals = cupy.empty(self.chains, np.int32)
            spins = cupy.empty((self.chains, count, self.sites), np.int8)
            sums = cupy.empty((self.chains, count, links + 1), np.int64)
        rungs, _, surroundings = plan.thresholds.shape
        lattice = self.sites, len(plan.colours) - 1, links, plan.key0, plan.key1
        moves = plan.sweeps, plan.clusters, plan.jumps, rungs, surroundings
        numbers = *map(np.uint64, (step, thin, count)), *map(np.uint32, lattice + moves)
        self.launch("run_discrete", *tables, self.labels, offers, totals, spins, sums, *numbers)
        return Records(spins.get(), sums.get())


class CupyDiscreteSampler(DiscreteSampler):
    def open(self, start: Spins, threads: int) -> CupyDiscreteChains:
        return CupyDiscreteChains(start)


SAMPLER = CupyDiscreteSampler()
