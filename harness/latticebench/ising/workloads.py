"""The benchmark workloads of the `ising-sample` kernel."""

from functools import partial
from typing import Any

import numpy as np

from latticebench.ising.chains import IsingChains
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.sampling.catalogue import model_at
from latticebench.sampling.chains import Settings
from latticebench.sampling.workloads import SETTLING_STEPS, independent_samples
from latticebench.workloads import INDEPENDENT, Timed, Workload, stepped


def steps(algorithm: str, points: int, count: int, size: int, kernel: Any, threads: int) -> Timed:
    temperatures = np.linspace(2.0, 2.8, points) if points > 1 else [CRITICAL_TEMPERATURE]
    models = [model_at("ising", (size, size), temperature=temperature) for temperature in temperatures]
    settings = Settings(kernel, samples=count, threads=threads, algorithm=algorithm, chains=count)
    chains = IsingChains.open(models, settings)
    chains.advance(1 if algorithm == "metropolis" else SETTLING_STEPS)
    return stepped(chains.advance, chains.updates())


def updates(algorithm: str, points: int, chains: int, size: int, use: Any = "tracked") -> Workload:
    if chains == 1:
        family = f"{algorithm}, one chain"
    elif points == 1:
        family = f"{algorithm}, {chains} chains"
    else:
        family = f"{algorithm}, {points} x {chains} chains"
    return Workload(family, size, partial(steps, algorithm, points, chains, size), use=use)


def samples(size: int, use: Any) -> Workload:
    model = model_at("ising", (size, size), temperature=CRITICAL_TEMPERATURE)
    return Workload(
        "samples at Tc", size, partial(independent_samples, model, {"samples": 2048}), INDEPENDENT, use
    )


def workloads() -> list[Workload]:
    return [
        *(updates("metropolis", 1, 256, size) for size in (8, 32, 128)),
        *(updates("metropolis", 1, 1, size) for size in (64, 1024)),
        *(updates(clusters, 1, 256, size) for clusters in ("wolff", "swendsen-wang") for size in (8, 32)),
        samples(8, "tracked"),
        *(samples(size, "bench") for size in (24, 64)),
        updates("metropolis", 41, 4096, 32, "device"),
        updates("metropolis", 1, 1, 65536, "device"),
        updates("hybrid", 41, 1024, 64, "device"),
        updates("swendsen-wang", 1, 1, 8192, "device"),
    ]
