"""The fast CPU backend, compiled by Numba.

Each kernel has a module, with the same name in all three backends: `ising`, `discrete`, `xy`, `phi4`,
`matrix` and `rbm`. A module whose name begins with a kernel's is a part of that kernel. The kernels share
the rest:

- `simd` and `simd_floats` define vectors of 16 words and of 16 floats, which all the kernels work on.
- `philox` draws the random numbers, and `threads` shares out the work.
- `chains` and `flood` serve the samplers whose vectors hold one site of 16 chains.
- `jit` has the decorators that compile, and `compile_time` counts the time that they take.
"""

import os
from importlib.metadata import version
from importlib.util import find_spec

from latticebench import Backend, hookimpl
from latticebench.ising import SAMPLE
from latticebench.matrix import MATRIX
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.rbm import RBM
from latticebench.spins import DISCRETE_SAMPLE, XY_SAMPLE
from latticebench_numba.compile_time import compile_seconds


def unavailable() -> str | None:
    if find_spec("numba") is None:
        return "Numba is not installed: pip install numba"
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        return "NUMBA_DISABLE_JIT is set, and these kernels exist only in compiled form"
    return None


def environment() -> dict[str, str]:
    from llvmlite.binding import get_host_cpu_name

    return {"numba": version("numba"), "target": os.environ.get("NUMBA_CPU_NAME") or get_host_cpu_name()}


@hookimpl
def latticebench_backends() -> list[Backend]:
    return [
        Backend(
            "numba",
            {
                SAMPLE: "latticebench_numba.ising:SAMPLER",
                MATRIX: "latticebench_numba.matrix:ALGEBRA",
                FIELD_SAMPLE: "latticebench_numba.phi4:SAMPLER",
                RBM: "latticebench_numba.rbm:TRAINER",
                DISCRETE_SAMPLE: "latticebench_numba.discrete:SAMPLER",
                XY_SAMPLE: "latticebench_numba.xy:SAMPLER",
            },
            "Bit-packed, vectorised and threaded, on the CPU.",
            follows_stream=True,
            unavailable=unavailable,
            environment=environment,
            compile_seconds=compile_seconds,
        )
    ]
