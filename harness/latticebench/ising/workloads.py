"""The benchmark workloads of the `ising-sample` kernel."""

from collections.abc import Callable
from functools import partial

import numpy as np

from latticebench.conformance import Workload
from latticebench.ising.contract import Batch, Point, Sampler
from latticebench.ising.driver import Driver
from latticebench.ising.layout import Layout
from latticebench.ising.model import CRITICAL_TEMPERATURE, Ising
from latticebench.ising.start import default_start
from latticebench.ising.strategy import choose_update

BURN_IN = 10


def prepare(batch: Batch, steps: int, sampler: Sampler, threads: int) -> Callable[[], object]:
    start = np.stack([default_start(batch.layout, point) for point in batch.points])
    driver = Driver(sampler, batch, start, threads)
    driver.advance(np.full(len(batch.points), min(BURN_IN, steps)))
    return partial(driver.advance, np.full(len(batch.points), steps))


def workload(algorithm: str, size: int, chains: int, points: int, steps: int) -> Workload:
    temperatures = np.linspace(2.0, 2.8, points) if points > 1 else [CRITICAL_TEMPERATURE]
    models = [Ising(size, size, float(temperature)) for temperature in temperatures]
    layout = Layout.choose(size, size, chains)
    batch = Batch(layout, tuple(Point(m, m.key(0), choose_update(m, algorithm, [algorithm])) for m in models))
    updates = points * chains * layout.sites * steps * batch.points[0].update.moves
    name = f"{algorithm}, L = {size}, {points} x {chains} chains"
    return Workload(name, partial(prepare, batch, steps), updates)


def workloads() -> list[Workload]:
    return [
        workload("metropolis", 32, 256, 41, 200),
        workload("metropolis", 1024, 1, 1, 2000),
        workload("hybrid", 64, 256, 1, 100),
        workload("wolff", 64, 256, 1, 200),
        workload("swendsen-wang", 64, 256, 1, 20),
        # These are sized to fill a GPU.
        workload("metropolis", 32, 4096, 41, 1000),
        workload("metropolis", 65536, 1, 1, 50),
        workload("hybrid", 64, 1024, 41, 10),
        workload("swendsen-wang", 8192, 1, 1, 10),
    ]
