"""The benchmark workloads of the `phi4-sample` kernel, at the default point, which is critical."""

from functools import partial
from typing import Any

from latticebench.sampling.catalogue import model_at
from latticebench.sampling.workloads import independent_samples, raw_updates
from latticebench.workloads import INDEPENDENT, Workload


def steps(chains: int, size: int, use: Any = "tracked") -> Workload:
    prepare = partial(raw_updates, model_at("phi4", (size, size)), {"samples": chains, "chains": chains})
    return Workload(f"steps, {chains} chains", size, prepare, use=use)


def samples(size: int, use: Any) -> Workload:
    prepare = partial(independent_samples, model_at("phi4", (size, size)), {"samples": 2048})
    return Workload("critical samples", size, prepare, INDEPENDENT, use)


def workloads() -> list[Workload]:
    return [
        steps(64, 4),
        steps(64, 64),
        samples(4, "tracked"),
        samples(16, "bench"),
        steps(4096, 64, "device"),
    ]
