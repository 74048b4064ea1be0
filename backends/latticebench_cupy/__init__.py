"""The GPU backend: CUDA source, compiled and launched through CuPy."""

from latticebench import Backend, hookimpl
from latticebench.ising import SAMPLE
from latticebench.matrix import MATRIX
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.rbm import RBM
from latticebench.spins import DISCRETE_SAMPLE, XY_SAMPLE
from latticebench_cupy.probe import environment, synchronize, unavailable


@hookimpl
def latticebench_backends() -> list[Backend]:
    return [
        Backend(
            "cupy",
            {
                SAMPLE: "latticebench_cupy.sampler:SAMPLER",
                MATRIX: "latticebench_cupy.matrix:ALGEBRA",
                FIELD_SAMPLE: "latticebench_cupy.fields:SAMPLER",
                RBM: "latticebench_cupy.rbm:TRAINER",
                DISCRETE_SAMPLE: "latticebench_cupy.discrete:SAMPLER",
                XY_SAMPLE: "latticebench_cupy.xy:SAMPLER",
            },
            "Bit-packed CUDA kernels, on an NVIDIA GPU.",
            follows_stream=True,
            unavailable=unavailable,
            environment=environment,
            synchronize=synchronize,
        )
    ]
