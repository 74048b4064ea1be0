"""The CuPy `phi4-sample` kernel."""

import cupy
import numpy as np

from latticebench.phi4.contract import FieldSampler, Plan, Reals
from latticebench_cupy.chains import ResidentChains
from latticebench_cupy.device import device_memory
from latticebench_cupy.source import WARP, ceiling


class CupyFields(ResidentChains):
    extra_labels = 1  # The ghost site.

    def threads_wanted(self) -> int:
        """Ask for whole warps, at four sites to a thread."""
        return ceiling(self.sites, 4 * WARP) * WARP

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        with device_memory():
            tables = self.tables(plan, "weights", "constants")
            out = cupy.empty((self.chains, count, self.sites), np.float32)
        lattice = self.sites, len(plan.colours) - 1, plan.neighbours.shape[1], plan.key0, plan.key1
        moves = plan.sweeps, plan.clusters, plan.linear
        numbers = *map(np.uint64, (move, thin, count)), *map(np.uint32, lattice + moves)
        self.launch("run_phi4", *tables, self.labels, out, *numbers)
        return out.get()


class CupyFieldSampler(FieldSampler):
    def open(self, start: Reals, threads: int) -> CupyFields:
        return CupyFields(start)


SAMPLER = CupyFieldSampler()
