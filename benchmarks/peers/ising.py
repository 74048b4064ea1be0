"""Ising sampling beside mcising.

Ours is the whole public call, with its tuning, burn-in, errors and exact checks. The peer's is only
its compiled inner loop, already in equilibrium. The two are timed in turn, and medians are compared.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from comparison import compare_rates, named, timed
from mcising._core import IsingSimulation

import latticebench
from latticebench.checks import Status
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.statistics.autocorrelation import Split

SAMPLES = 100_000
INDEPENDENT = "Ising at Tc, L = 64: independent samples/s"


def ours(seed: int, threads: int = 1, **params: Any) -> tuple[Any, float]:
    """The row of observables, and the seconds taken. A run that fails its checks has no speed."""
    result, seconds = timed(
        lambda: latticebench.run("sample", backend="numba", seed=seed, threads=threads, **params)
    )
    if result.status != Status.PASS:
        raise SystemExit(f"{params}: {[check for check in result.checks if check.status != Status.PASS]}")
    return result.tables["observables"].iloc[0], seconds


def our_sweeps(size: int, chains: int, seed: int, threads: int = 1) -> float:
    """Updates/ns, at a temperature where Metropolis alone equilibrates on every size."""
    samples = max(4 * 10**9 // (100 * size**2), 200)
    row, seconds = ours(
        seed,
        threads,
        size=size,
        temperature=2.6,
        algorithm="metropolis",
        chains=chains,
        samples=samples // chains * chains,
        thin=100,
        burn_in=1000,
    )
    return (row.burn_in * row.chains + row.thin * row.samples) * size**2 / seconds / 1e9


def peer_sweeps(size: int, temperature: float, seed: int) -> float:
    """Its speed, unlike ours, depends on the temperature."""
    simulation, sweeps = IsingSimulation(size, 1, 0, 0, 0, seed), 10**8 // size**2
    simulation.sweep(sweeps // 2, temperature=temperature)
    return sweeps * size**2 / timed(lambda: simulation.sweep(sweeps, temperature=temperature))[1] / 1e9


def our_samples(seed: int, threads: int = 1) -> float:
    row, seconds = ours(seed, threads, size=64, temperature=CRITICAL_TEMPERATURE, samples=SAMPLES)
    return row.ess / seconds


def peer_samples(interval: int, seed: int) -> float:
    simulation, count = IsingSimulation(64, 1, 0, 0, 0, seed, "wolff"), 60_000 // interval
    simulation.sweep(3000, temperature=CRITICAL_TEMPERATURE)
    run, seconds = timed(
        lambda: simulation.production_sweeps(
            count, interval, temperature=CRITICAL_TEMPERATURE, store_configs=False
        )
    )
    series = np.asarray(run["energies"]), np.abs(run["magnetizations"])
    return count / (2 * max(Split(count, 1).memory(values[None]).tau for values in series)) / seconds


def main() -> None:
    ours(0, size=8, temperature=2.3)  # Compiles.
    for size, chains, target in [*((size, 256, 30) for size in (20, 32, 50, 64, 128)), (1024, 1, 20)]:
        rivals = (partial(peer_sweeps, size, temperature) for temperature in (2.6, CRITICAL_TEMPERATURE))
        work = f"Metropolis, L = {size}, {'256 chains' if chains > 1 else 'one chain'}: updates/ns"
        compare_rates(work, named("mcising"), target, partial(our_sweeps, size, chains), *rivals)
    wolff = [partial(peer_samples, interval) for interval in (1, 2, 4)]
    compare_rates(INDEPENDENT, named("mcising", "Wolff"), 10, our_samples, *wolff)
    large: dict[str, Callable[..., float]] = {
        "Metropolis, L = 128, 256 chains: updates/ns": partial(our_sweeps, 128, 256),
        "Metropolis, L = 1024, one chain: updates/ns": partial(our_sweeps, 1024, 1),
        INDEPENDENT: our_samples,
    }
    for work, rate in large.items():
        compare_rates(f"Two threads. {work}", "one thread", 1.7, partial(rate, threads=2), rate)


if __name__ == "__main__":
    main()
