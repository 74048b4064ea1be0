from importlib.metadata import version

import latticebench

latticebench_api = 1


@latticebench.hookimpl
def latticebench_backends():
    return [
        latticebench.Backend(
            "mcising",
            {"ising-sample": "latticebench_mcising.sampler:SAMPLER"},
            "The Rust sampler mcising.",
            version="0.1.0",
            environment=lambda: {"mcising": version("mcising")},
        )
    ]
