"""The Numba `ising-sample` kernel: threads take groups of chains from a queue and run each to the end."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.contract import Batch, Cluster, Records, Sampler
from latticebench.ising.layout import LANES
from latticebench.ising.plans import Plans, phase_table
from latticebench_numba import ising_clusters, ising_measure, ising_metropolis, ising_thresholds
from latticebench_numba.ising_lattice import Grid
from latticebench_numba.jit import kernel, pasted
from latticebench_numba.philox import Move
from latticebench_numba.simd import SIZE, Words, aligned_zeros
from latticebench_numba.threads import Team, fetch_add, meet, run_all_or_none

WOLFF, SWENDSEN_WANG = int(Cluster.WOLFF), int(Cluster.SWENDSEN_WANG)
WORDS_WORTH_A_THREAD = 2**17
WORDS_WORTH_A_TEAMMATE = 2**12
TEAM_EFFICIENCY = 0.85  # What barriers leave of the speed of threads that share a lattice.


class IsingScratch(NamedTuple):
    """What one thread writes and no other reads."""

    listed: Words
    tallies: Words
    counts: NDArray[np.int64]
    line: Words
    clusters: ising_clusters.ClusterScratch

    @classmethod
    def of(cls, batch: Batch, grid: Grid) -> Self:
        listed = aligned_zeros(ising_thresholds.ROWS, ising_metropolis.list_capacity(grid))
        return cls(
            listed,
            aligned_zeros(2, ising_measure.TALLY_WORDS),
            np.zeros((2, 2 * LANES), np.int64),
            aligned_zeros(8 * grid.pitch),
            ising_clusters.ClusterScratch.of(batch, grid, listed),
        )


@pasted
def run_group(
    spins: Words,
    grid: Grid,
    phases: NDArray[np.int32],
    plan: Any,
    group: int,
    records: Records,
    space: IsingScratch,
    team: Team,
) -> None:
    """Advance and record one group. Here `records` is indexed [slot, record]."""
    slots, count = records.up.shape
    number = plan.move
    for record in range(count):
        for _ in range(plan.thin):
            for _ in range(plan.sweeps):
                ising_metropolis.sweep(
                    spins, grid, phases, Move(plan.key0, plan.key1, group, number, plan), space.listed, team
                )
                number += 1
            if plan.cluster == WOLFF:
                ising_clusters.wolff(
                    spins, grid, Move(plan.key0, plan.key1, group, number, plan), space.clusters
                )
                number += 1
            elif plan.cluster == SWENDSEN_WANG:
                ising_clusters.swendsen_wang(
                    spins, grid, Move(plan.key0, plan.key1, group, number, plan), space.clusters, slots
                )
                number += 1
        meet(team)
        ising_measure.count(spins, grid, space.tallies, space.counts, team)
        for slot in range(slots):
            if team.size == 1:
                records.unlike[slot, record] = space.counts[0, slot]
                records.up[slot, record] = space.counts[1, slot]
            else:
                fetch_add(records.unlike[slot], record, space.counts[0, slot])
                fetch_add(records.up[slot], record, space.counts[1, slot])
        if records.configurations.size:
            ising_measure.export(spins, grid, space.line, records.configurations, record, team)
        meet(team)


@kernel
def advance(
    spins: Words,
    grid: Grid,
    phases: NDArray[np.int32],
    plans: NDArray[np.void],
    order: NDArray[np.int64],
    taken: NDArray[np.int64],
    records: Records,
    space: IsingScratch,
    team: Team,
) -> None:
    """Run groups, point by point in `order`, until the counter `taken` says that none is left."""
    groups = spins.shape[1]
    job = fetch_add(taken, 0, 1)
    while job < len(order) * groups:
        point, group = order[job // groups], job % groups
        first, last = group * grid.width, (group + 1) * grid.width
        own = Records(
            records.unlike[point][first:last],
            records.up[point][first:last],
            records.configurations[point][first:last],
        )
        run_group(spins[point, group], grid, phases, plans[point], group, own, space, team)
        job = fetch_add(taken, 0, 1)


class NumbaChains:
    def __init__(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> None:
        self.batch, self.threads = batch, threads
        self.grid = grid = Grid.of(batch.layout)
        self.phases, self.plans = phase_table(batch.layout), Plans(batch)
        self.spaces: list[IsingScratch] = []
        self.spins = aligned_zeros(*start.shape[:2], grid.height * grid.pitch)
        rows = self.spins.reshape(*start.shape[:3], grid.pitch)
        rows[..., SIZE : SIZE + grid.columns] = start
        rows[..., SIZE - 1], rows[..., SIZE + grid.columns] = start[..., -1], start[..., 0]

    def record(
        self, done: NDArray[np.int64], thin: NDArray[np.int64], count: int, configurations: bool
    ) -> Records:
        records = Records.zeros(self.batch, count, configurations)
        plans = self.plans.at(done, thin)
        costs = count * (1.0 + thin * [point.update.cost for point in self.batch.points])
        order = np.argsort(-costs, kind="stable")
        threads, together = self._divide(costs)
        self.spaces += [IsingScratch.of(self.batch, self.grid) for _ in range(len(self.spaces), threads)]
        shared = np.zeros(1, np.int64)

        def run(rank: int, order: NDArray[np.int64] = order) -> None:
            # Teammates each go through every group, so each has a queue of its own.
            taken = np.zeros(1, np.int64) if together or not len(order) else shared
            team = Team(rank, threads, shared) if together else Team(0, 1, shared)
            advance(self.spins, self.grid, self.phases, plans, order, taken, records, self.spaces[rank], team)

        if threads > 1:
            run(0, order[:0])  # An empty queue, so that any compiling happens where Ctrl-C can stop it.
        run_all_or_none(run, threads)
        return records

    def _divide(self, costs: NDArray[np.float64]) -> tuple[int, bool]:
        """Choose how many threads to use, and whether they share the rows of each group."""
        layout = self.batch.layout
        groups = len(costs) * layout.groups
        worthwhile = int(costs.sum()) * layout.groups * layout.words // WORDS_WORTH_A_THREAD
        threads = max(1, min(self.threads, worthwhile))
        teammates = min(threads, layout.height, layout.words // WORDS_WORTH_A_TEAMMATE)
        speedup_apart = groups / -(-groups // threads)
        if TEAM_EFFICIENCY * teammates > speedup_apart and not any(
            point.update.cluster for point in self.batch.points
        ):
            return teammates, True
        return min(threads, groups), False


class NumbaSampler(Sampler):
    updates_per_call = 2**32

    def open(self, batch: Batch, start: NDArray[np.uint32], threads: int) -> NumbaChains:
        return NumbaChains(batch, start, threads)

    def memory(self, batch: Batch, threads: int) -> int:
        grid = Grid.of(batch.layout)
        groups = len(batch.points) * batch.layout.groups
        group_bytes = 4 * grid.height * grid.pitch
        scratch_bytes = 0
        if any(point.update.cluster for point in batch.points):
            scratch_bytes += 3 * group_bytes
        if batch.uses(Cluster.SWENDSEN_WANG):
            scratch_bytes += 8 * batch.layout.sites
        return groups * group_bytes + min(threads, groups) * scratch_bytes


SAMPLER = NumbaSampler()
