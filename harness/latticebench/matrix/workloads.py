"""The benchmark workloads of the `spin-matrix` kernel."""

from collections.abc import Callable
from functools import partial

import numpy as np

from latticebench.conformance import Workload
from latticebench.matrix.contract import Algebra


def prepare(samples: int, sites: int, gram: bool, algebra: Algebra, threads: int) -> Callable[[], object]:
    generator = np.random.default_rng(0)
    packed, vector = (
        generator.integers(0, 256, (samples, sites // 8), np.uint8),
        generator.normal(size=(1, sites)),
    )
    if gram:
        return lambda: algebra.open(packed, sites, threads).gram()
    matrix = algebra.open(packed, sites, threads)
    return lambda: matrix.combine(matrix.project(vector)[0])


def workloads() -> list[Workload]:
    return [
        Workload("Gram matrix, 100,000 x 1,600", partial(prepare, 100_000, 1600, True), 100_000 * 1600**2),
        Workload("S^T S v, 10,000 x 65,536", partial(prepare, 10_000, 2**16, False), 2 * 10_000 * 2**16),
    ]
