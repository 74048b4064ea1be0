"""The benchmark workloads of `discrete-sample` and `xy-sample`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from latticebench.sampling.catalogue import model_at
from latticebench.sampling.spin_model import SpinModel
from latticebench.sampling.workloads import SETTLING_STEPS, independent_samples, raw_updates
from latticebench.spins.discrete_chains import DiscreteSpinChains
from latticebench.spins.moves import Moves
from latticebench.workloads import INDEPENDENT, Timed, Workload, stepped

RUNGS = 8
POINTS = {
    "triangular": {"temperature": 0.6},
    "blume-capel": {"temperature": 1.0, "crystal_field": 1.7},
    "biquadratic": {"temperature": 0.3},
    "xy": {"temperature": 0.9},
}


def tempered_steps(model: SpinModel, options: dict[str, Any], kernel: Any, threads: int) -> Timed:
    """The ladder is fixed, so that every backend does the same work."""
    ladder = [model.temperature * (1 + rung / model.rows) for rung in range(RUNGS)]
    step, key = Moves.for_spins(model, "tempering").made_by(kernel), model.key(0)
    chains = DiscreteSpinChains(
        kernel, model, key, step, ladder, model.start(key, options["chains"]), threads
    )
    chains.advance(SETTLING_STEPS)
    return stepped(chains.advance, chains.updates())


def updates(name: str, algorithm: str, size: int, chains: int = 64, use: Any = "tracked") -> Workload:
    model = model_at(name, (size, size), **POINTS[name])
    prepare: Callable[..., Timed] = tempered_steps if algorithm == "tempering" else raw_updates
    options = {"samples": chains, "chains": chains, "algorithm": algorithm}
    family = f"{name}, {algorithm}, {chains} chains"
    return Workload(family, size, partial(prepare, model, options), use=use)


def samples(name: str, size: int) -> Workload:
    model = model_at(name, (size, size), **POINTS[name])
    return Workload(
        f"{name}, samples", size, partial(independent_samples, model, {"samples": 1024}), INDEPENDENT, "bench"
    )


def of_every_kind(name: str) -> list[Workload]:
    return [
        *(updates(name, "metropolis", size) for size in (12, 64)),
        *(updates(name, "hybrid", size) for size in (12, 32)),
        *(samples(name, size) for size in (6, 24)),
        updates(name, "hybrid", 64, 4096, "device"),
    ]


def discrete_workloads() -> list[Workload]:
    others = updates("biquadratic", "metropolis", 32), updates("triangular", "tempering", 12)
    return [*of_every_kind("blume-capel"), *others]


def xy_workloads() -> list[Workload]:
    return of_every_kind("xy")
