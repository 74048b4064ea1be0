"""The workloads that time any point of any model, and the random spins on which other kernels are timed."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import UnsupportedError
from latticebench.sampling.chains import Settings
from latticebench.sampling.driver import chains_class, sample_point
from latticebench.sampling.model import LatticeModel
from latticebench.workloads import INDEPENDENT, Timed, Workload, stepped

SETTLING_STEPS = 10  # The cost of a cluster move depends on the state.


def random_spins(samples: int, size: int) -> NDArray[np.uint8]:
    """Draw packed rows of random spins, each a lattice of this side."""
    return np.random.default_rng(0).integers(0, 256, (samples, size**2 // 8), np.uint8)


def independent_samples(model: LatticeModel, options: dict[str, Any], kernel: Any, threads: int) -> Timed:
    """Time whole runs of a sampler, with their tuning and burn-in, as a task makes them."""

    def once() -> float:
        sample = sample_point(model, Settings(kernel, threads=threads, **options))
        if not sample.schedule.settled:
            raise UnsupportedError("it did not reach equilibrium within the tuning limit")
        return sample.ess

    return lambda rounds: sum(once() for _ in range(rounds))


def raw_updates(model: LatticeModel, options: dict[str, Any], kernel: Any, threads: int) -> Timed:
    """Time the steps of such a run alone. A cluster move counts as one update of every site."""
    chains = chains_class(model).open([model], Settings(kernel, threads=threads, **options))
    chains.advance(1 if options.get("algorithm") == "metropolis" else SETTLING_STEPS)
    return stepped(chains.advance, chains.updates())


def workloads_of(model: LatticeModel, options: dict[str, Any]) -> list[Workload]:
    """Return both workloads for one point, which is sampled with these fields of `Settings`."""
    point = " ".join([model.name, *model.spelled_parameters()])
    steps, samples = (partial(prepare, model, options) for prepare in (raw_updates, independent_samples))
    return [
        Workload(f"{point}, steps", model.rows, steps, use="bench"),
        Workload(f"{point}, samples", model.rows, samples, INDEPENDENT, use="bench"),
    ]
