"""The kernel `rbm`: training a restricted Boltzmann machine of spins.

`contract` says what a backend supplies, `workloads` times it, and `cases` checks it against the exact
answers of `enumeration`. `training` runs any backend's kernel for some epochs, and `stack` holds the
trained machines of several layers.
"""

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
