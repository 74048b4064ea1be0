"""The CuPy `xy-sample` kernel."""

import cupy
import numpy as np

from latticebench.spins.contract import Reals, XYPlan, XYSampler
from latticebench_cupy.chains import ResidentChains
from latticebench_cupy.device import device_memory


class CupyXYChains(ResidentChains):
    def record(self, plan: XYPlan, step: int, thin: int, count: int) -> Reals:
        with device_memory():
            tables = self.tables(plan)
            out = cupy.empty((self.chains, count, 2, self.sites), np.float32)
        counts = self.sites, len(plan.colours) - 1, plan.key0, plan.key1, plan.sweeps, plan.clusters
        numbers = *map(np.uint64, (step, thin, count)), *map(np.uint32, counts)
        self.launch(
            "run_xy", *tables, self.labels, out, *numbers, np.float32(plan.strength), np.float32(plan.reach)
        )
        return out.get()


class CupyXYSampler(XYSampler):
    def open(self, start: Reals, threads: int) -> CupyXYChains:
        return CupyXYChains(start)


SAMPLER = CupyXYSampler()
