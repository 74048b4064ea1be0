"""The benchmark workloads of `discrete-sample` and `xy-sample`."""

from functools import partial
from typing import Any

from latticebench.spins.chains import Chains
from latticebench.spins.model import Model
from latticebench.spins.plans import Moves
from latticebench.spins.sampling import Sampling
from latticebench.workloads import INDEPENDENT, Timed, Workload, independent_samples, stepped

PARAMETERS = {
    "triangular": (0.6, -1.0),
    "blume-capel": (1.0, 1.0, 1.7),
    "biquadratic": (0.3, 0.1, 0.0, 1.0),
    "xy": (0.9, 1.0),
}


def steps(algorithm: str, count: int, model: Model, kernel: Any, threads: int) -> Timed:
    moves, rungs = Moves.choose(model, algorithm), 8 if algorithm == "tempering" else 1
    ladder = [model.temperature * (1 + n / model.rows) for n in range(rungs)]
    chains = Chains(kernel, model, model.key(0), moves, ladder, count, threads)
    chains.advance(1 if algorithm == "metropolis" else 10)  # Clusters' cost depends on the state.
    return stepped(
        chains.advance, count * model.sites * rungs * (moves.sweeps + moves.clusters + moves.jumps)
    )


def samples(model: Model, kernel: Any, threads: int) -> Timed:
    run = partial(Sampling(kernel, 1024, threads=threads).run, model)
    return independent_samples(run, lambda sample: sample.memory.tau)


def workload(name: str, algorithm: str, size: int, chains: int = 64, use: Any = "tracked") -> Workload:
    prepare = partial(steps, algorithm, chains, Model(name, size, size, *PARAMETERS[name]))
    return Workload(f"{name}, {algorithm}, {chains} chains", size, prepare, use=use)


def of_every_kind(name: str) -> list[Workload]:
    whole = {size: partial(samples, Model(name, size, size, *PARAMETERS[name])) for size in (6, 24)}
    return [
        *(workload(name, "metropolis", size) for size in (12, 64)),
        *(workload(name, "hybrid", size) for size in (12, 32)),
        *(Workload(f"{name}, samples", size, run, INDEPENDENT, "bench") for size, run in whole.items()),
        workload(name, "hybrid", 64, 4096, "device"),
    ]


def discrete_workloads() -> list[Workload]:
    others = workload("biquadratic", "metropolis", 32), workload("triangular", "tempering", 12)
    return [*of_every_kind("blume-capel"), *others]


def xy_workloads() -> list[Workload]:
    return of_every_kind("xy")
