"""The benchmark workloads of `discrete-sample` and `xy-sample`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from latticebench.conformance import Workload
from latticebench.spins.chains import Chains
from latticebench.spins.model import Model
from latticebench.spins.plans import Moves

SIZE = 64
CHAINS = 256
SWEEPS = 120


def prepare(
    model: Model, moves: Moves, rungs: int, steps: int, kernel: Any, threads: int
) -> Callable[[], object]:
    ladder = [model.temperature * (1 + n / SIZE) for n in range(rungs)]
    chains = Chains(kernel, model, model.key(0), moves, ladder, CHAINS, threads)
    chains.advance(min(steps, 10))
    return partial(chains.advance, steps)


def workload(algorithm: str, name: str, *parameters: float) -> Workload:
    model = Model(name, SIZE, SIZE, *parameters)
    moves, rungs = Moves.choose(model, algorithm), 8 if algorithm == "tempering" else 1
    steps = SWEEPS // (moves.cost * rungs)
    updates = CHAINS * model.sites * rungs * steps * (moves.sweeps + moves.clusters + moves.jumps)
    title = f"{name}, {algorithm}, L = {SIZE}, {CHAINS} chains"
    return Workload(title, partial(prepare, model, moves, rungs, steps), updates)


def discrete_workloads() -> list[Workload]:
    return [
        workload("metropolis", "triangular", 1.0, -1.0),
        workload("metropolis", "blume-capel", 1.0, 1.0, 1.7),
        workload("metropolis", "biquadratic", 0.3, 0.1, 0.0, 1.0),
        workload("hybrid", "blume-capel", 1.0, 1.0, 1.7),
        workload("tempering", "triangular", 0.6, -1.0),
    ]


def xy_workloads() -> list[Workload]:
    return [workload(algorithm, "xy", 0.9, 1.0) for algorithm in ("metropolis", "hybrid")]
