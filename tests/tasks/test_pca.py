import tracemalloc

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

import latticebench
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench_tasks.pca import decomposition


def pca(**options):
    return latticebench.run("pca", **{"backend": "numba"} | options)


def sampled(size, samples):
    result = latticebench.run("sample", size=size, temperature=2.4, samples=samples, backend="numba")
    return result.ensemble.configurations().reshape(samples, -1)


def assert_agrees(result, rows, count):
    size, other = round(rows.shape[1] ** 0.5), PCA(count, svd_solver="full").fit(rows.astype(float))
    spectrum, arrays = result.tables["spectrum"], result.arrays["components"]
    assert spectrum.explained_variance_ratio.to_numpy() == pytest.approx(
        other.explained_variance_ratio_, rel=1e-8
    )
    assert arrays[f"weights_{size}"].reshape(count, -1) == pytest.approx(other.components_, abs=1e-6)
    assert arrays[f"projections_{size}"] == pytest.approx(rows @ other.components_.T, rel=1e-5, abs=1e-4)
    assert result.status == "pass"


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize(("size", "samples"), [(3, 13), (11, 1001), (24, 700), (65, 60)])
def test_components_and_their_signs_are_scikit_learns(backend, size, samples, monkeypatch):
    monkeypatch.setattr(decomposition, "CHUNK_BYTES", 5000)
    rows = sampled(size, samples)
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = 1  # So that centring matters.
    assert_agrees(pca(data=rows, size=size, components=3, backend=backend), rows, 3)


@pytest.mark.parametrize("size", [6, 30, 70])
def test_real_values_with_a_large_offset(size):
    generator = np.random.default_rng(0)
    rows = (
        1e6
        + generator.normal(size=(150, 8)) @ generator.normal(size=(8, size**2))
        + generator.normal(size=(150, size**2))
    )
    result, other = pca(data=rows, components=4), PCA(4, svd_solver="full").fit(rows)
    assert result.tables["spectrum"].explained_variance.to_numpy() == pytest.approx(
        other.explained_variance_, rel=1e-8
    )
    assert result.arrays["components"][f"weights_{size}"].reshape(4, -1) == pytest.approx(
        other.components_, abs=1e-6
    )


def test_projections_keep_the_order_of_the_rows():
    rows = sampled(6, 90)
    assert_agrees(result := pca(data=rows, temperature=[3.0, 2.0, 2.5] * 30, components=2), rows, 2)
    assert result.arrays["components"]["temperature_6"][:3].tolist() == [3, 2, 2.5]


def test_the_leading_components_are_the_longest_fourier_modes():
    weights = (
        pca(size=12, temperature=2.4, samples=100_000).arrays["components"]["weights_12"].reshape(10, -1)
    )
    phases = 2 * np.pi * np.indices((12, 12)).reshape(2, -1) / 12
    assert weights[0] == pytest.approx(1 / 12, rel=0.02)
    assert subspace_angles(weights[1:5].T, np.vstack([np.cos(phases), np.sin(phases)]).T).max() < 0.1
    assert subspace_angles(weights[2:6].T, np.vstack([np.cos(phases), np.sin(phases)]).T).max() > 1


def test_the_papers_scan_finds_tc_and_draws_its_figures(tmp_path):
    result = pca(size=[20, 30, 40, 50], out=tmp_path, no_configurations=True)
    value, error = result.metrics["critical_temperature"]
    assert abs(value - CRITICAL_TEMPERATURE) < 0.01
    assert error < 0.008
    assert {"spectrum.png", "weights.png", "transition.png", "components.npz"} < set(result.files)
    assert (result.status, result.ensemble) == ("pass", None)


@pytest.mark.slow
def test_the_error_of_tc_is_honest_across_seeds():
    options = {"size": [16, 24, 32], "temperature": "2.0:2.9:0.03", "samples": 2000, "components": 1}
    values, errors = np.array(
        [pca(seed=seed, **options).metrics["critical_temperature"] for seed in range(60)]
    ).T
    assert 0.7 < np.sqrt(np.mean(((values - CRITICAL_TEMPERATURE) / errors) ** 2)) < 1.4


@pytest.mark.parametrize(
    ("options", "reason", "code"),
    [
        ({"size": 16}, "a single size", 0),
        ({"size": [12, 32], "temperature": "2.0:2.55:0.05"}, "L = 12 is at or near the edge", 4),
        ({"size": [12, 16], "temperature": 2.4}, "three or more", 0),
        ({"size": [12, 16], "temperature": [1, 2.5, 10]}, "too coarse", 4),
    ],
)
def test_no_tc_without_several_peaks_inside_the_scan(options, reason, code):
    result = pca(samples=2000, **options)
    assert (result.metrics, result.exit_code) == ({}, code)
    assert reason in result.notes[0]
    assert len(result.figures()) == 3


@pytest.mark.parametrize("size", [8, 24, 70])
def test_frozen_samples_have_one_component(size):
    result = pca(size=size, temperature=0.1, samples=100)
    assert result.tables["spectrum"].explained_variance_ratio.tolist() == pytest.approx(
        [1] + [0] * 9, abs=1e-9
    )
    with pytest.raises(latticebench.InputError, match="all the same"):
        pca(data=np.ones((5, size, size)))


def test_size_256_needs_no_sites_by_sites_matrix():
    data = latticebench.run("sample", size=256, temperature=[2.1, 2.4], samples=40, backend="numba").ensemble
    tracemalloc.start()
    result = pca(data=data, components=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert result.status == "pass"


def test_noise_at_the_edge_of_a_scan_is_no_peak():
    """That of L = 10 is at 2.88."""
    result = latticebench.run("pca", size="10,16", samples=2000)
    assert (result.status, result.metrics) == ("inconclusive", {})
