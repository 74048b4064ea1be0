"""The CuPy `phi4-sample` kernel. The fields, and the plan while it is unchanged, stay on the device."""

from typing import Any

import cupy
import numpy as np

from latticebench.phi4.contract import FieldSampler, Plan, Reals
from latticebench_cupy.device import device_memory, kernel
from latticebench_cupy.launches import ceiling
from latticebench_cupy.source import MAX_THREADS, WARP


class CupyFields:
    def __init__(self, start: Reals) -> None:
        self.chains, self.sites = start.shape
        self.plan: Plan | None = None
        self.tables: list[Any] = []
        with device_memory():
            self.fields = cupy.asarray(start, order="C")
            self.labels = cupy.empty((self.chains, self.sites + 1), np.uint32)

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        with device_memory():
            if plan is not self.plan:
                tables = plan.order, plan.colours, plan.neighbours, plan.weights, plan.constants
                self.plan, self.tables = plan, [cupy.asarray(table, order="C") for table in tables]
            out = cupy.empty((self.chains, count, self.sites), np.float32)
        shape = self.sites, len(plan.colours) - 1, plan.neighbours.shape[1]
        small = *shape, plan.key0, plan.key1, plan.sweeps, plan.clusters, plan.linear
        numbers = *map(np.uint64, (move, thin, count)), *map(np.uint32, small)
        threads = min(ceiling(self.sites, 4 * WARP) * WARP, MAX_THREADS)
        kernel("run_fields")(
            (self.chains,), (threads,), (self.fields, *self.tables, self.labels, out, *numbers)
        )
        return out.get()


class CupyFieldSampler(FieldSampler):
    def open(self, start: Reals, threads: int) -> CupyFields:
        return CupyFields(start)


SAMPLER = CupyFieldSampler()
