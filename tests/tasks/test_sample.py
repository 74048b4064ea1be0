import tracemalloc

import numpy as np
import pandas as pd
import pytest

import latticebench
from latticebench.evidence.equilibrium import check_sample
from latticebench.ising import chains as packed
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.ising.start import random_start
from latticebench.sampling import driver
from latticebench.sampling.chains import Settings
from latticebench.sampling.observables import NAMES
from latticebench_numba.ising import SAMPLER
from tests.points import ising

ALGORITHMS = ["auto", "metropolis", "wolff", "swendsen-wang", "hybrid"]


def sample(**options):
    return latticebench.run("sample", **{"backend": "numba"} | options)


def problems(result):
    return [check for check in result.checks if check.status != "pass"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("coupling", [1, -1])
def test_small_lattices_match_enumeration(algorithm, coupling):
    temperatures = [1.5, CRITICAL_TEMPERATURE, 1000]
    result = sample(
        size=[3, 4, 5], temperature=temperatures, coupling=coupling, algorithm=algorithm, samples=10**5
    )
    assert (len(result.checks), problems(result)) == (54, [])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_million_random_starts_leave_none_trapped(algorithm, monkeypatch):
    monkeypatch.setattr(packed, "default_start", lambda layout, point: random_start(layout, point.key))
    million = Settings(SAMPLER, 10**6, 0, 2, algorithm, 10**6, 1, 400 if algorithm != "swendsen-wang" else 60)
    result = driver.sample_point(ising(4, 4, 1.5), million)
    value, error = result.estimates["energy"]
    assert abs(value + 1.95064256) < 4 * error < abs(1.95064256 - 1.94932)
    assert {check.status for check in check_sample(result, 1e-3)} == {"pass"}


@pytest.mark.parametrize(
    "options",
    [
        {"size": [3, 4, 5]},
        {"size": [3, 4, 5], "coupling": -1},
        {"size": [11, 16, 24], "samples": 3000},
        {"size": [4, 5, 8], "chains": 1, "thin": 1, "burn_in": 500, "algorithm": "metropolis"},
    ],
    ids=["small", "antiferromagnet", "larger", "one correlated chain"],
)
def test_deviations_from_exact_have_an_rms_of_one_error(options):
    table = sample(temperature="1.7:3.6:0.02", no_configurations=True, **options).tables["observables"]
    for name in NAMES:
        deviations = ((table[name] - table[f"{name}_exact"]) / table[f"{name}_err"]).dropna()
        assert deviations.empty or 0.8 < np.sqrt((deviations**2).mean()) < 1.25
    assert table.energy_exact.notna().all()


@pytest.mark.parametrize("coupling", [1, -1])
@pytest.mark.parametrize("samples", [150, 3000])
def test_auto_gives_half_the_samples_as_ess_and_both_signs(coupling, samples):
    temperatures = [0.1, 1, 1.6, 1.89, 2.1, CRITICAL_TEMPERATURE, 2.5, 2.91, 5, 1000]
    result = sample(size=[3, 10, 11, 33, 64], temperature=temperatures, coupling=coupling, samples=samples)
    assert problems(result) == []
    assert (result.tables["observables"].ess >= samples / 2).all()
    positive = result.ensemble.series(size=33, temperature=1).magnetization > 0
    assert abs(positive.mean() - 0.5) < 2 / np.sqrt(samples)


def test_one_cold_metropolis_chain_has_both_signs_unless_its_thinning_is_fixed():
    options = {"size": 16, "temperature": 1.5, "chains": 1, "samples": 400, "algorithm": "metropolis"}
    assert np.sign(sample(**options).ensemble.series().magnetization).nunique() == 2
    assert np.sign(sample(thin=1, **options).ensemble.series().magnetization).nunique() == 1


def test_a_large_lattice_at_the_critical_point_is_tuned_well():
    result = sample(size=256, temperature=CRITICAL_TEMPERATURE, samples=600, no_configurations=True)
    assert problems(result) == []
    assert result.tables["observables"].ess[0] >= 300
    assert abs(result.metrics["binder"].value - 0.61069) < 4 * result.metrics["binder"].error


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_cold_lattices_neither_stripe_nor_give_nan(algorithm):
    result = sample(size=64, temperature=[0.1, 1.0], algorithm=algorithm, samples=1000)
    table = result.tables["observables"]
    assert problems(result) == []
    assert np.isfinite(table[[*NAMES, "tau_int", "ess"]]).all(axis=None)
    assert (table.filter(like="_err") > 0).all(axis=None)
    assert table.energy[0] == -2
    assert table.abs_magnetization[1] == pytest.approx(0.999276, abs=1e-4)


def test_reaching_the_work_limit_is_inconclusive():
    result = sample(
        size=64, temperature=CRITICAL_TEMPERATURE, algorithm="metropolis", tuning_limit=500, samples=500
    )
    assert {check.status for check in result.checks} == {"inconclusive"}
    assert result.tables["observables"].burn_in[0] <= 500


def test_too_little_burn_in_is_reported_as_drift():
    result = sample(
        size=64, temperature=2.3, algorithm="metropolis", burn_in=0, thin=1, samples=6400, chains=64
    )
    assert "still drifting" in result.checks[0].detail
    assert {check.status for check in result.checks} == {"inconclusive"}


@pytest.mark.parametrize(("samples", "chains"), [(1, None), (100, 7), (100, 100), (5, 64), (1001, None)])
def test_each_point_has_exactly_its_samples_chain_by_chain(samples, chains):
    result = sample(size=7, temperature=2.5, coupling=-0.7, samples=samples, chains=chains)
    spins, series = result.ensemble.configurations(size=7, temperature=2.5), result.ensemble.series()
    assert (spins.shape, spins.dtype) == ((samples, 7, 7), np.int8)
    assert series.chain.is_monotonic_increasing
    assert np.ptp(series.chain.value_counts()) <= 1
    bonds = spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))
    assert np.allclose(series.energy, 0.7 * bonds.mean(axis=(1, 2)))
    assert np.allclose(series.magnetization, spins.mean(axis=(1, 2)))
    row, m = result.tables["observables"].iloc[0], series.magnetization
    assert row[list(NAMES)].tolist() == pytest.approx(
        [
            series.energy.mean(),
            m.abs().mean(),
            49 * series.energy.var(ddof=0) / 2.5**2,
            49 * m.abs().var(ddof=0) / 2.5,
            1 - (m**4).mean() / (3 * (m**2).mean() ** 2),
        ]
    )


def test_without_configurations_the_series_are_the_same():
    full, bare = (
        sample(size=9, temperature=2, samples=300, no_configurations=flag) for flag in (False, True)
    )
    pd.testing.assert_frame_equal(full.ensemble.series(), bare.ensemble.series())
    with pytest.raises(latticebench.InputError, match="kept no configurations"):
        bare.ensemble.configurations()


def test_thin_and_burn_in_count_sweeps():
    options = {"size": 8, "temperature": 2.5, "chains": 1, "algorithm": "metropolis"}
    every = sample(thin=1, burn_in=0, samples=40, **options).ensemble.packed()
    assert np.array_equal(sample(thin=3, burn_in=10, samples=10, **options).ensemble.packed(), every[12::3])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_numpy_and_numba_give_the_same_tuned_run(algorithm):
    options = {"size": [5, 8], "temperature": 2.7, "coupling": -1, "samples": 200, "algorithm": algorithm}
    ours, reference = sample(**options), sample(backend="numpy", **options)
    pd.testing.assert_frame_equal(
        ours.tables["observables"], reference.tables["observables"], check_exact=True
    )
    assert all(
        np.array_equal(ours.ensemble.packed(size=n), reference.ensemble.packed(size=n)) for n in (5, 8)
    )


def test_a_point_is_the_same_alone_in_any_scan_after_other_runs_and_in_any_blocks(monkeypatch):
    def point(**options):
        return sample(**{"samples": 500, "seed": 5} | options).ensemble.packed(size=16, temperature=2.3)

    alone = point(size=16, temperature=2.3, threads=1)
    assert not np.array_equal(alone, point(size=16, temperature=2.3, seed=6))
    assert np.array_equal(alone, point(size=[9, 16], temperature="3.1:1.5:-0.4", threads=3))
    monkeypatch.setattr(packed, "BYTES_PER_CALL", 5000)
    monkeypatch.setattr(SAMPLER, "updates_per_call", 100_000)
    monkeypatch.setattr(packed, "SITES_IN_A_BATCH", 20_000)
    assert np.array_equal(alone, point(size=16, temperature=[2.0, 2.1, 2.3]))


def test_memory_does_not_grow_with_the_configurations(tmp_path):
    def peak(samples):
        tracemalloc.start()
        sample(size=128, temperature=5, samples=samples, out=tmp_path / str(samples))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    growth = -peak(30_000) + peak(130_000)
    assert growth < 0.05 * 100_000 * 128**2 / 8


@pytest.mark.parametrize(
    "options",
    [
        {"size": [4, 16]},
        {"size": 7, "temperature": 1, "coupling": -1},
        {"size": 3, "temperature": [0.01, 1e6]},
    ],
)
def test_the_figure_has_labelled_axes_and_exact_curves(options):
    (figure,) = sample(samples=200, **options).figures().values()
    assert all(axes.get_ylabel() for axes in figure.axes)
    assert max(len(line.get_xdata()) for line in figure.axes[0].lines) >= 24


def test_a_handful_of_samples_is_inconclusive():
    assert sample(size=16, temperature=2.3, samples=10).status == "inconclusive"


@pytest.mark.parametrize("size", [3, 128])
def test_no_call_runs_unboundedly_long_on_one_chain(size, monkeypatch):
    steps = []
    monkeypatch.setattr(packed.IsingChains, "call", lambda _, thin, count, __: steps.append(thin[0] * count))
    settings = Settings(SAMPLER, 1, algorithm="metropolis")
    packed.IsingChains.open([ising(size, size, 2.0)], settings).advance(10**8)
    assert sum(steps) == 10**8
    assert max(steps) <= min(SAMPLER.sweeps_per_call, SAMPLER.updates_per_call / size**2)


def test_short_chains_of_single_sweeps_pass_after_a_long_burn_in(run):
    options = {"algorithm": "metropolis", "thin": 1, "burn_in": 20_000, "samples": 20_000, "chains": 128}
    result = run("sample", size=32, temperature=2.27, **options)
    assert 4 * result.tables["observables"].tau_int[0] > 20_000 / 128
    assert result.status == "pass"


def test_few_samples_can_test_bounded_spins_and_are_too_few_for_a_field(run):
    assert run("sample", model="xy", size=8, temperature=0.9, samples=64).status == "pass"
    fields = run("sample", model="phi4", size=4, mass_squared=-0.9, samples=64)
    assert fields.status == "inconclusive"
    assert "needs 100 effective samples" in fields.checks[-1].detail
