"""The benchmark workloads of the `phi4-sample` kernel."""

from collections.abc import Callable
from functools import partial

from latticebench.conformance import Workload
from latticebench.phi4.action import Action
from latticebench.phi4.contract import FieldSampler
from latticebench.phi4.sampling import Chains, local_moves

STEPS = 100


def prepare(size: int, count: int, sampler: FieldSampler, threads: int) -> Callable[[], object]:
    chains = Chains(sampler, Action.physical(size, -0.9515, 0.7), (0, 0), count, threads)
    chains.adapt()
    return lambda: chains.fields.record(chains.plan, chains.move, STEPS, 1)


def workloads() -> list[Workload]:
    return [
        Workload(
            f"phi4, L = {size}, {count} chains",
            partial(prepare, size, count),
            size**2 * count * STEPS * (local_moves(size**2)[0] + 1),
        )
        for size, count in [(4, 4096), (64, 256)]
    ]
