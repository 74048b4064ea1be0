"""PCA beside scikit-learn, and reweighting beside FastMBAR.

Ours is the whole public call. Each peer gets its input ready made, in the type that suits it best.
"""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from comparison import Row, compare_times, named, report
from FastMBAR import FastMBAR
from scipy.integrate import cumulative_trapezoid
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import latticebench

run = partial(latticebench.run, backend="numba", threads=1)


def peak_megabytes(call: Callable[[], Any]) -> float:
    """Of NumPy's and Python's allocations in the call. Neither side's kernels allocate otherwise."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def pca() -> None:
    temperatures = np.linspace(2.0, 2.8, 10)
    ensemble = run("sample", size=40, temperature=temperatures).ensemble
    assert ensemble is not None
    spins = np.concatenate([ensemble.configurations(temperature=t) for t in temperatures]).reshape(-1, 1600)
    floats = spins.astype(np.float32)
    ours = partial(run, "pca", data=spins, components=10)
    peers = [
        partial(PCA(10, svd_solver=solver).fit_transform, floats)
        for solver in ("randomized", "covariance_eigh")
    ]
    exact = PCA(10, svd_solver="covariance_eigh").fit(spins.astype(np.float64)).explained_variance_ratio_
    np.testing.assert_allclose(ours().tables["spectrum"].explained_variance_ratio, exact, rtol=1e-9)
    own = spins.nbytes / 1e6 + peak_megabytes(ours)
    other = floats.nbytes / 1e6 + peak_megabytes(peers[0])
    compare_times("PCA of 100,000 x 1,600", named("scikit-learn"), 3, ours, *peers)
    report(Row("The same: peak MB with the input", own, "its `randomized`", other, other / own, 3))


def reweighting() -> None:
    temperatures, targets = np.linspace(2.0, 2.8, 40), np.linspace(2.0, 2.8, 200)
    ensemble = run("sample", size=32, temperature=temperatures, no_configurations=True).ensemble
    assert ensemble is not None
    energies = 32**2 * np.concatenate([ensemble.series(temperature=t).energy for t in temperatures])
    # The peer gets a warm start: each state's free energy by thermodynamic integration is taken off.
    guess = cumulative_trapezoid(energies.reshape(40, -1).mean(axis=1), 1 / temperatures, initial=0)
    reduced, counts = np.outer(1 / temperatures, energies) - guess[:, None], np.full(40, 10_000)
    ours = partial(run, "reweight", data=ensemble, targets=targets)

    def peer() -> Any:
        """Energies at the targets, with no errors."""
        mixture = FastMBAR(reduced, counts).log_prob_mix
        exponents = (-energies / target - mixture for target in targets)
        return [np.average(energies, weights=np.exp(each - each.max())) / 32**2 for each in exponents]

    np.testing.assert_allclose(ours().tables["reweighted"].energy, peer(), rtol=1e-6)
    compare_times("Reweighting 40 x 10,000 energies to 200 targets", named("FastMBAR"), 50, ours, peer)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        pca()
        reweighting()
