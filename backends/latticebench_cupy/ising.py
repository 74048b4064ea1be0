"""The CuPy `ising-sample` kernel. Spins stay on the device, and only records come back."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from latticebench import InputError
from latticebench.ising.chains import BYTES_PER_CALL, bytes_per_record
from latticebench.ising.contract import Batch, Records, Sampler
from latticebench.ising.layout import Layout
from latticebench.ising.plans import Plans, phase_table
from latticebench.sampling import bits
from latticebench_cupy.device import ADVICE, device_memory, kernel
from latticebench_cupy.ising_launches import Launches
from latticebench_cupy.source import JOB

Table = NDArray[np.void]

CLUSTER_STAGES = 4


def label_type(layout: Layout) -> np.dtype[Any]:
    """Choose a type that is wide enough for every site's number, and for one more value."""
    return np.dtype(np.uint32 if layout.sites < 2**32 else np.uint64)


def label_count(batch: Batch) -> int:
    """Count the cluster labels that a batch needs: one for each spin, if any point has cluster moves."""
    if not any(point.update.cluster for point in batch.points):
        return 0
    return len(batch.points) * batch.layout.chains * batch.layout.sites


def spin_bytes(batch: Batch) -> int:
    return 4 * len(batch.points) * batch.layout.groups * batch.layout.words


class CupyChains:
    def __init__(self, batch: Batch, start: NDArray[np.uint32]) -> None:
        self.batch, self.plans = batch, Plans(batch)
        self.launches = Launches.choose(batch, cupy.cuda.Device().attributes["MultiProcessorCount"])
        with device_memory():
            self.spins = cupy.asarray(start, order="C")
            self.phases = cupy.asarray(phase_table(batch.layout))
            self.labels = cupy.empty(label_count(batch), label_type(batch.layout))

    def record(
        self, done: NDArray[np.int64], thin: NDArray[np.int64], count: int, configurations: bool
    ) -> Records:
        layout, launches = self.batch.layout, self.launches
        shape = len(thin), layout.chains, count
        size = bits.packed_size(layout.sites) if configurations else 0
        table = self.plans.at(done, thin)
        with device_memory():
            plans = cupy.asarray(table.view(np.uint64).reshape(len(table), -1))
            out = (
                cupy.zeros(shape, np.int64),
                cupy.zeros(shape, np.int64),
                cupy.empty((*shape, size), np.uint8),
            )
        job = self._job(count, size, launches.blocks)
        if launches.resident:
            self._launch("run_groups", job, plans, self.phases, self.labels, *out)
        else:
            sweep_job = self._job(count, size, launches.sweep_blocks)
            for record in map(np.uint64, range(count)):
                for step in range(thin.max()):
                    self._step(table[thin > step], job, sweep_job, plans, record, np.uint64(step))
                self._launch("record_groups", job, *out, record)
        return Records(*(array.get() for array in out))

    def _step(self, stepping: Table, job: Table, sweep_job: Table, plans: Any, *when: np.uint64) -> None:
        """Make one step of the points in `stepping`, with a launch for each stage."""
        for sweep in map(np.uint32, range(stepping["sweeps"].max())):
            for phase in map(np.uint32, range(self.phases.shape[0])):
                self._launch("sweep_phase", sweep_job, plans, self.phases, *when, sweep, phase)
        if stepping["cluster"].any():
            for stage in map(np.uint32, range(CLUSTER_STAGES)):
                self._launch("cluster_stage", job, plans, self.labels, *when, stage)

    def _job(self, records: int, size: int, blocks: int) -> Table:
        """Fill in a `JOB`, as the array of one element that CuPy passes by value."""
        given = {"records": records, "bytes": size, "phases": self.phases.shape[0], "blocks": blocks}
        given["march"] = self.launches.march
        fields = (
            given[name] if name in given else getattr(self.batch.layout, name) for name in JOB.names or ()
        )
        return np.array([tuple(fields)], JOB)

    def _launch(self, name: str, job: Table, *arguments: Any) -> None:
        points, groups, _, _ = self.spins.shape
        grid, block = (points * groups * int(job["blocks"][0]),), (self.launches.threads,)
        kernel(name, 8 * self.labels.dtype.itemsize)(grid, block, (job, self.spins, *arguments))


class CupySampler(Sampler):
    updates_per_call = 2**36
    sweeps_per_call = 2**13

    def open(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> CupyChains:
        return CupyChains(batch, start)

    def memory(self, batch: Batch, threads: int) -> int:
        """Refuse a batch that the device cannot hold, and return what it needs of the host's memory."""
        needed = spin_bytes(batch) + label_count(batch) * label_type(batch.layout).itemsize
        needed += max(BYTES_PER_CALL, bytes_per_record(batch, True))
        free = cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()
        if needed > free:
            raise InputError(
                f"this job needs about {decimal(needed)} of GPU memory, and {decimal(free)} is free. {ADVICE}"
            )
        return spin_bytes(batch)  # CuPy stages the start in pinned host memory.


SAMPLER = CupySampler()
