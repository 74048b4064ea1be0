"""The square-lattice Ising model: its sampling contract, tuning, observables and exact answers."""

from latticebench.plugins.records import Kernel, hookimpl

SAMPLE = "ising-sample"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            SAMPLE,
            interface="latticebench.ising.contract:Sampler",
            cases="latticebench.ising.cases:cases",
            workloads="latticebench.ising.workloads:workloads",
        )
    ]
