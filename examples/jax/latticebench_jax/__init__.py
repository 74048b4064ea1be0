from importlib.metadata import version

import latticebench

latticebench_api = 1


@latticebench.hookimpl
def latticebench_backends():
    return [
        latticebench.Backend(
            "jax",
            {"ising-sample": "latticebench_jax.sampler:SAMPLER"},
            "Heat-bath sweeps, compiled by JAX.",
            version="0.1.0",
            environment=lambda: {"jax": version("jax")},
        )
    ]
