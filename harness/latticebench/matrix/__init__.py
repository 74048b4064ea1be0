"""The kernel `spin-matrix`: exact products with a matrix of packed spins.

`contract` says what a backend supplies, `cases` checks that it is right, and `workloads` times it.
"""

from latticebench.plugins.records import Kernel, hookimpl

MATRIX = "spin-matrix"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            MATRIX,
            interface="latticebench.matrix.contract:Algebra",
            cases="latticebench.matrix.cases:cases",
            workloads="latticebench.matrix.workloads:workloads",
        )
    ]
