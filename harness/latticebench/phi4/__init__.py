"""The kernel `phi4-sample`: real fields with any couplings of the form that `action` states.

`contract` says what a backend supplies, for points of `model`. `chains` fits the moves to the action and lets
the driver run them. `cases` validates a backend, and `workloads` times it.
"""

from latticebench.plugins.records import Kernel, hookimpl

FIELD_SAMPLE = "phi4-sample"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    return [
        Kernel(
            FIELD_SAMPLE,
            interface=("latticebench.phi4.contract:FieldSampler", "latticebench:PlainSampler"),
            cases="latticebench.phi4.cases:cases",
            workloads="latticebench.phi4.workloads:workloads",
            chains="latticebench.phi4.chains:FieldChains",
        )
    ]
