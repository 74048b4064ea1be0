"""The CuPy `discrete-sample` kernel. The spins, and the plan while it is unchanged, stay on the device."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from latticebench.spins.contract import DiscretePlan, DiscreteSampler, Records, Spins
from latticebench_cupy.device import device_memory, kernel
from latticebench_cupy.launches import ceiling
from latticebench_cupy.source import MAX_THREADS

SITES_A_THREAD = 8


class Resident:
    """Chains on the device, one to a block."""

    def __init__(self, start: NDArray[Any]) -> None:
        self.chains, self.rungs, self.sites = start.shape
        self.plan: object = None
        self.uploaded: list[Any] = []
        with device_memory():
            self.spins = cupy.asarray(start, order="C")
            self.labels = cupy.empty((self.chains, self.sites), np.uint32)

    def tables(self, plan: object, *names: str) -> list[Any]:
        if plan is not self.plan:
            names = "order", "colours", "neighbours", *names
            self.plan, self.uploaded = plan, [cupy.asarray(getattr(plan, name), order="C") for name in names]
        return self.uploaded

    def launch(self, name: str, *arguments: Any) -> None:
        threads = min(ceiling(self.sites, SITES_A_THREAD), MAX_THREADS)
        kernel(name)((self.chains,), (threads,), (self.spins, *arguments))


class CupyDiscreteChains(Resident):
    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        links = len(plan.pairs)
        with device_memory():
            tables = self.tables(plan, "pairs", "singles", "weights", "codes", "thresholds", "cuts", "gauge")
            offers, totals = cupy.empty((self.chains, self.sites), np.int8), cupy.empty(self.chains, np.int32)
            spins = cupy.empty((self.chains, count, self.sites), np.int8)
            sums = cupy.empty((self.chains, count, links + 1), np.int64)
        shape = self.sites, len(plan.colours) - 1, links, plan.key0, plan.key1
        small = *shape, plan.sweeps, plan.clusters, plan.jumps, self.rungs, plan.thresholds.shape[2]
        numbers = *map(np.uint64, (step, thin, count)), *map(np.uint32, small)
        self.launch("run_discrete", *tables, self.labels, offers, totals, spins, sums, *numbers)
        return Records(spins.get(), sums.get())


class CupyDiscreteSampler(DiscreteSampler):
    def open(self, start: Spins, threads: int) -> CupyDiscreteChains:
        return CupyDiscreteChains(start)


SAMPLER = CupyDiscreteSampler()
