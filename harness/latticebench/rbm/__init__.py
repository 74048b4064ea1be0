"""The kernel `rbm`: training a restricted Boltzmann machine of spins."""

from latticebench.plugins.records import Kernel, hookimpl

RBM = "rbm"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            RBM,
            interface="latticebench.rbm.contract:Trainer",
            cases="latticebench.rbm.cases:cases",
            workloads="latticebench.rbm.workloads:workloads",
        )
    ]
