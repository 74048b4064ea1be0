"""The spin models beyond square-lattice Ising: their descriptions, contracts, tuning and exact answers."""

from latticebench.plugins.records import Kernel, hookimpl

DISCRETE_SAMPLE = "discrete-sample"
XY_SAMPLE = "xy-sample"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            DISCRETE_SAMPLE,
            interface="latticebench.spins.contract:DiscreteSampler",
            cases="latticebench.spins.discrete_cases:cases",
            workloads="latticebench.spins.workloads:discrete_workloads",
        ),
        Kernel(
            XY_SAMPLE,
            interface="latticebench.spins.contract:XYSampler",
            cases="latticebench.spins.xy_cases:cases",
            workloads="latticebench.spins.workloads:xy_workloads",
        ),
    ]
