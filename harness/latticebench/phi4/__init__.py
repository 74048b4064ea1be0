"""The phi^4 field theory: its action, sampling contract, tuning and exact identities."""

from latticebench.plugins.records import Kernel, hookimpl

FIELD_SAMPLE = "phi4-sample"


@hookimpl
def latticebench_kernels() -> list[Kernel]:
    interface = "latticebench.phi4.contract:FieldSampler"
    return [
        Kernel(
            FIELD_SAMPLE, interface, "latticebench.phi4.cases:cases", "latticebench.phi4.workloads:workloads"
        )
    ]
