"""The kernels `discrete-sample`, for any `SpinModel`, and `xy-sample`, for unit vectors in the plane.

`contract` says what a backend supplies. `moves` chooses a step, `plans` turns it into tables, and
`discrete_chains` and `xy_chains` let the driver run it. `discrete_cases` and `xy_cases` validate a backend,
and `workloads` times it.
"""

from latticebench.plugins.records import Kernel, hookimpl

DISCRETE_SAMPLE = "discrete-sample"
XY_SAMPLE = "xy-sample"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            DISCRETE_SAMPLE,
            interface=("latticebench.spins.contract:DiscreteSampler", "latticebench:PlainSampler"),
            cases="latticebench.spins.discrete_cases:cases",
            workloads="latticebench.spins.workloads:discrete_workloads",
            chains="latticebench.spins.discrete_chains:DiscreteSpinChains",
        ),
        Kernel(
            XY_SAMPLE,
            interface=("latticebench.spins.contract:XYSampler", "latticebench:PlainSampler"),
            cases="latticebench.spins.xy_cases:cases",
            workloads="latticebench.spins.workloads:xy_workloads",
            chains="latticebench.spins.xy_chains:PlanarChains",
        ),
    ]
