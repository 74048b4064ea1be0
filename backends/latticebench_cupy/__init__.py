"""The GPU backend: CUDA source, compiled and launched through CuPy.

Each kernel has a module that launches it and a `.cu` file that does the work, with the same name in all
three backends: `ising`, `discrete`, `xy`, `phi4`, `matrix` and `rbm`. A file whose name begins with a
kernel's is a part of that kernel. The kernels share the rest:

- `source` joins the `.cu` files, `device` compiles them, and `probe` says whether there is a GPU.
- `chains` and `chains.cu` serve the samplers that give each chain one block.
- `common.cu` has the basic types, `philox.cu` the random numbers, and `flood.cu` the union-find.
"""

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
                SAMPLE: "latticebench_cupy.ising:SAMPLER",
                MATRIX: "latticebench_cupy.matrix:ALGEBRA",
                FIELD_SAMPLE: "latticebench_cupy.phi4:SAMPLER",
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
