"""Independent phi^4 samples beside lfox's HMC. It needs Python 3.12 or newer.

Neither side keeps its fields. Ours is the whole public call. The peer's is one compiled `lax.scan` over a
batch of chains that are already in equilibrium, with the best of several trajectories.
"""

import os

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # JAX sizes its thread pool by this, on import.

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from comparison import compare_rates, named, timed
from lfox.action import Action
from lfox.evolution.hmc import HMC
from lfox.evolution.integrators import LeapfrogIntegrator
from lfox.lattice import LatticeField, SquareLattice

import latticebench
from latticebench.statistics.autocorrelation import Split

# For each size: our samples, the peer's chains and trajectories, and its (step, steps) to choose among.
CASES = {
    64: (5000, 4, 1500, [(0.07, 60), (0.07, 140), (0.08, 240)]),
    4: (2**21, 256, 1000, [(0.3, 5), (0.25, 8), (0.33, 7)]),
}


def density(fields: Any, params: Any) -> Any:
    (phi,) = fields
    return 1.52425 * phi**2 + 0.175 * phi**4 - phi * (phi.nn_field(0) + phi.nn_field(1))


def ours(size: int, samples: int, seed: int) -> float:
    result, seconds = timed(
        lambda: latticebench.run(
            "phi4-sample", size=size, samples=samples, seed=seed, backend="numba", no_configurations=True
        )
    )
    if result.status != "pass":
        raise SystemExit(str(result.checks))
    return result.tables["observables"].ess[0] / seconds


def peer(size: int, chains: int, count: int, step: float, steps: int) -> Callable[[int], float]:
    action = type("Critical", (Action,), {"_S": staticmethod(density)})(["phi"])
    hmc, lattice = HMC(action, LeapfrogIntegrator(step, steps)), SquareLattice((size, size))

    def advance(state: Any, _: None) -> Any:
        fields, _monitor, key = hmc.evolve({"phi": LatticeField(lattice, state[0])}, state[1])
        return (fields["phi"].F, key), abs(fields["phi"].F.mean())

    scan = jax.jit(jax.vmap(lambda phi, key: jax.lax.scan(advance, (phi, key), length=count)[1]))
    ensemble = latticebench.run("phi4-sample", size=size, samples=chains, backend="numba").ensemble
    assert ensemble is not None
    start = ensemble.configurations()
    np.asarray(scan(start, jax.random.split(jax.random.key(99), chains)))  # Compiles.

    def rate(seed: int) -> float:
        series, seconds = timed(
            lambda: np.asarray(scan(start, jax.random.split(jax.random.key(seed), chains)))
        )
        return series.size / (2 * Split(series.size, chains).memory(series).tau) / seconds

    return rate


if __name__ == "__main__":
    for (size, (samples, chains, count, trajectories)), target in zip(CASES.items(), (5, 2), strict=True):
        rivals = (peer(size, chains, count, *each) for each in trajectories)
        work = f"Critical phi^4, L = {size}: independent samples/s"
        compare_rates(work, named("lfox", "HMC"), target, partial(ours, size, samples), *rivals)
