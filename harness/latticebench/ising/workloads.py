"""The benchmark workloads of the `ising-sample` kernel."""

from functools import partial
from typing import Any

import numpy as np

from latticebench.ising.contract import Batch, Point, Sampler
from latticebench.ising.driver import Driver
from latticebench.ising.layout import Layout
from latticebench.ising.model import CRITICAL_TEMPERATURE, Ising
from latticebench.ising.sampling import Sampling
from latticebench.ising.start import default_start
from latticebench.ising.strategy import choose_update
from latticebench.workloads import INDEPENDENT, Timed, Workload, independent_samples, stepped


def steps(algorithm: str, points: int, chains: int, size: int, sampler: Sampler, threads: int) -> Timed:
    """A cluster move counts as one update of every site."""
    temperatures = np.linspace(2.0, 2.8, points) if points > 1 else [CRITICAL_TEMPERATURE]
    models = [Ising(size, size, float(temperature)) for temperature in temperatures]
    batch = Batch(
        Layout.choose(size, size, chains),
        tuple(Point(m, m.key(0), choose_update(m, algorithm, sampler.algorithms)) for m in models),
    )
    driver = Driver(sampler, batch, np.stack([default_start(batch.layout, p) for p in batch.points]), threads)
    driver.advance(
        np.full(points, 1 if algorithm == "metropolis" else 10)
    )  # Clusters' cost depends on the state.
    updates = points * chains * size**2 * batch.points[0].update.moves
    return stepped(lambda count: driver.advance(np.full(points, count)), updates)


def at_tc(size: int, sampler: Sampler, threads: int) -> Timed:
    sampling, model = Sampling(sampler, 2048, threads=threads), Ising(size, size, CRITICAL_TEMPERATURE)
    return independent_samples(lambda: next(sampling.run([model])), lambda sample: sample.estimates.tau)


def workload(algorithm: str, points: int, chains: int, size: int, use: Any = "tracked") -> Workload:
    shape = (
        "one chain" if chains == 1 else f"{points} x {chains} chains" if points > 1 else f"{chains} chains"
    )
    return Workload(f"{algorithm}, {shape}", size, partial(steps, algorithm, points, chains, size), use=use)


def workloads() -> list[Workload]:
    return [
        *(workload("metropolis", 1, 256, size) for size in (8, 32, 128)),
        *(workload("metropolis", 1, 1, size) for size in (64, 1024)),
        *(workload(clusters, 1, 256, size) for clusters in ("wolff", "swendsen-wang") for size in (8, 32)),
        Workload("samples at Tc", 8, partial(at_tc, 8), INDEPENDENT),
        *(Workload("samples at Tc", size, partial(at_tc, size), INDEPENDENT, "bench") for size in (24, 64)),
        workload("metropolis", 41, 4096, 32, "device"),
        workload("metropolis", 1, 1, 65536, "device"),
        workload("hybrid", 41, 1024, 64, "device"),
        workload("swendsen-wang", 1, 1, 8192, "device"),
    ]
