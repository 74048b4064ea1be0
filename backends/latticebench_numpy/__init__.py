"""The reference backend: short enough to check against a textbook."""

from latticebench import Backend, hookimpl
from latticebench.ising import SAMPLE
from latticebench.matrix import MATRIX
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.rbm import RBM


@hookimpl
def latticebench_backends() -> list[Backend]:
    kernels = {
        SAMPLE: "latticebench_numpy.sampler:SAMPLER",
        MATRIX: "latticebench_numpy.matrix:ALGEBRA",
        FIELD_SAMPLE: "latticebench_numpy.fields:SAMPLER",
        RBM: "latticebench_numpy.rbm:TRAINER",
    }
    return [Backend("numpy", kernels, "The readable reference.", follows_stream=True)]
