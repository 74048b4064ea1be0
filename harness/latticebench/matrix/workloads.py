"""The benchmark workloads of the `spin-matrix` kernel."""

from functools import partial

import numpy as np

from latticebench.matrix.contract import Algebra
from latticebench.sampling.workloads import random_spins
from latticebench.workloads import Timed, Workload, repeated

UNIT = "multiplications"


def gram(samples: int, size: int, algebra: Algebra, threads: int) -> Timed:
    packed = random_spins(samples, size)
    return repeated(lambda: algebra.open(packed, size**2, threads).gram(), samples * size**4)


def products(samples: int, size: int, algebra: Algebra, threads: int) -> Timed:
    matrix = algebra.open(random_spins(samples, size), size**2, threads)
    vector = np.random.default_rng(0).normal(size=(1, size**2))
    return repeated(lambda: matrix.combine(matrix.project(vector)[0]), 2 * samples * size**2)


def workloads() -> list[Workload]:
    return [
        *(
            Workload("Gram matrix, 20,000 samples", size, partial(gram, 20_000, size), UNIT)
            for size in (12, 40)
        ),
        *(
            Workload("S^T S v, 2,000 samples", size, partial(products, 2000, size), UNIT)
            for size in (32, 256)
        ),
        Workload("Gram matrix, 1,000,000 samples", 40, partial(gram, 10**6, 40), UNIT, "device"),
    ]
