"""The reference backend: short enough to check against a textbook.

Each kernel has a module, with the same name in all three backends: `ising`, `discrete`, `xy`, `phi4`,
`matrix` and `rbm`. A module whose name begins with a kernel's is a part of that kernel. The kernels share
`philox`, which lays out the random numbers, and `flood`, which finds clusters.
"""

from latticebench import Backend, hookimpl
from latticebench.ising import SAMPLE
from latticebench.matrix import MATRIX
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.rbm import RBM
from latticebench.spins import DISCRETE_SAMPLE, XY_SAMPLE


@hookimpl
def latticebench_backends() -> list[Backend]:
    kernels = {
        SAMPLE: "latticebench_numpy.ising:SAMPLER",
        MATRIX: "latticebench_numpy.matrix:ALGEBRA",
        FIELD_SAMPLE: "latticebench_numpy.phi4:SAMPLER",
        RBM: "latticebench_numpy.rbm:TRAINER",
        DISCRETE_SAMPLE: "latticebench_numpy.discrete:SAMPLER",
        XY_SAMPLE: "latticebench_numpy.xy:SAMPLER",
    }
    return [Backend("numpy", kernels, "The readable reference.", follows_stream=True)]
