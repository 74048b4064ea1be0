"""The kernel `ising-sample`: the fast path of the square-lattice Ising model, with 32 spins in a word.

`contract` says what a backend supplies, for points of `model`, packed as `layout` describes. `strategy` and
`start` plan a run, `plans` turns it into tables, and `chains` lets the driver run it. `cases`, `invariance`
and `boltzmann` validate a backend, and `workloads` times it.
"""

from latticebench.plugins.records import Kernel, hookimpl

SAMPLE = "ising-sample"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            SAMPLE,
            interface=("latticebench.ising.contract:Sampler", "latticebench:PlainSampler"),
            cases="latticebench.ising.cases:cases",
            workloads="latticebench.ising.workloads:workloads",
            chains="latticebench.ising.chains:IsingChains",
        )
    ]
