"""The reference backend: short enough to check against a textbook."""

from latticebench import Backend, hookimpl
from latticebench.ising import SAMPLE


@hookimpl
def latticebench_backends() -> list[Backend]:
    kernels = {SAMPLE: "latticebench_numpy.sampler:SAMPLER"}
    return [Backend("numpy", kernels, "The readable reference.", follows_stream=True)]
