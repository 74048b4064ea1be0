"""PCA beside scikit-learn, and reweighting beside FastMBAR: python benchmarks/peers/analysis.py

Ours is the whole public call. Each peer gets its input ready made, in the type that suits it best.
"""

import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from comparison import medians, timed
from FastMBAR import FastMBAR
from scipy.integrate import cumulative_trapezoid
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import latticebench
from latticebench.cli.display import print_table

run = partial(latticebench.run, backend="numba", threads=1)


def peak_megabytes(call: Callable[[], Any]) -> float:
    """Of NumPy's and Python's allocations in the call. Neither side's kernels allocate otherwise."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def seconds(work: str, target: float, ours: Callable[[], Any], *peers: Callable[[], Any]) -> list[str]:
    own, other = medians(*(partial(lambda call, _: 1 / timed(call)[1], call) for call in (ours, *peers)))
    return [work, f"{1 / own:.3g}", f"{1 / other:.3g}", f"{own / other:.1f}", f"{target:g}"]


def pca() -> list[list[str]]:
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
    return [
        seconds("PCA, 100,000 x 1,600: seconds, scikit-learn randomized", 3, ours, peers[0]),
        seconds("The same, scikit-learn covariance_eigh", 3, ours, peers[1]),
        ["The same: MB with the input, randomized", f"{own:.0f}", f"{other:.0f}", f"{other / own:.1f}", "3"],
    ]


def reweighting() -> list[list[str]]:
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
    return [seconds("Reweighting, 40 x 10,000 energies to 200 targets: seconds, FastMBAR", 50, ours, peer)]


def main() -> None:
    torch.set_num_threads(1)
    print(", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "FastMBAR", "torch")), "\n")
    with threadpool_limits(1):
        print_table(["One thread", "latticebench", "peer", "ratio", "target"], [*pca(), *reweighting()])


if __name__ == "__main__":
    main()
