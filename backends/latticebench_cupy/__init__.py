"""The GPU backend: CUDA source, compiled and launched through CuPy."""

from latticebench import Backend, hookimpl
from latticebench.ising import SAMPLE
from latticebench.matrix import MATRIX
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.rbm import RBM
from latticebench_cupy.probe import environment, unavailable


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
            },
            "Bit-packed CUDA kernels, on an NVIDIA GPU.",
            follows_stream=True,
            unavailable=unavailable,
            environment=environment,
        )
    ]
