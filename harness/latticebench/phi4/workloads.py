"""The benchmark workloads of the `phi4-sample` kernel."""

from functools import partial

from latticebench.phi4.action import Action
from latticebench.phi4.contract import FieldSampler
from latticebench.phi4.sampling import Chains, FieldSampling
from latticebench.workloads import INDEPENDENT, Timed, Workload, independent_samples, stepped

CRITICAL = -0.9515, 0.7


def steps(count: int, size: int, sampler: FieldSampler, threads: int) -> Timed:
    chains = Chains(sampler, Action.physical(size, *CRITICAL), (0, 0), count, threads)
    chains.adapt()
    updates = size**2 * count * (chains.plan.sweeps + chains.plan.clusters)
    return stepped(lambda thin: next(chains.record(thin, 1)), updates)


def critical(size: int, sampler: FieldSampler, threads: int) -> Timed:
    run = partial(FieldSampling(sampler, 2048, threads=threads).run, Action.physical(size, *CRITICAL))
    return independent_samples(run, lambda sample: sample.memory.tau)


def workloads() -> list[Workload]:
    return [
        *(Workload("steps, 64 chains", size, partial(steps, 64, size)) for size in (4, 64)),
        Workload("critical samples", 4, partial(critical, 4), INDEPENDENT),
        Workload("critical samples", 16, partial(critical, 16), INDEPENDENT, "bench"),
        Workload("steps, 4096 chains", 64, partial(steps, 4096, 64), use="device"),
    ]
