import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latticebench
from latticebench.models.kaufman import log_partition_function
from tests.points import ising
from tests.samplers import heat_bath

DATA = Path(os.environ.get("LATTICEBENCH_TEST_DATA", ""))
needs_data = pytest.mark.skipif(
    "LATTICEBENCH_TEST_DATA" not in os.environ, reason="the public data are absent"
)


def draw(size, temperature, samples, seed=0, **options):
    result = latticebench.run(
        "sample", size=size, temperature=temperature, samples=samples, seed=seed, backend="numba", **options
    )
    return result.ensemble.configurations()


def audit(data, temperature, **options):
    return latticebench.run("audit", data=data, temperature=temperature, **options)


def failures(result):
    return {check.name.partition(",")[0] for check in result.checks if check.status == "fail"}


def assert_no_alarm(results):
    """Each audit may fail once in 1,000, so many together are held to that rate as a family."""
    checks = [check for result in results for check in result.checks]
    p_values = [check.p_value for check in checks if check.p_value is not None]
    assert min(p_values) > 1e-3 / len(p_values)
    assert "inconclusive" not in {check.status for check in checks}


def test_with_no_options_it_audits_fresh_samples():
    result = latticebench.run("audit", samples=1000)
    assert (result.status, len(result.tables["audit"])) == ("pass", 9)
    assert result.figures()


@pytest.mark.parametrize(
    ("size", "temperature"), [(4, 1.0), (8, 0.8), (12, 0.2), (5, 1.6), (16, 2.27), (9, 100)]
)
def test_p_values_of_correct_samples_are_not_too_small_even_when_cold(size, temperature):
    results = [audit(draw(size, temperature, 500, seed), temperature) for seed in range(40)]
    p_values = np.array([check.p_value for r in results for check in r.checks if check.p_value is not None])
    assert_no_alarm(results)
    assert (p_values < 0.05).mean() < 0.08


@pytest.mark.parametrize(
    ("rearrange", "ess"),
    [
        (lambda spins: np.random.default_rng(0).permutation(spins.repeat(10, axis=0)), 500),
        (lambda spins: spins.repeat(10, axis=0), 500),
        (lambda spins: np.concatenate([spins, -spins] * 3), 500),
        (lambda spins: np.concatenate([np.rot90(spins, turns, (1, 2)) for turns in range(4)]), 500),
        (
            lambda s: np.random.default_rng(0).permutation(np.concatenate([s, s.swapaxes(1, 2), s[:, ::-1]])),
            500,
        ),
    ],
    ids=[
        "shuffled copies",
        "neighbouring copies",
        "reversed copies",
        "rotated copies",
        "shuffled reflections",
    ],
)
def test_repeated_rows_lower_the_effective_count(rearrange, ess):
    result = audit(rearrange(draw(12, 2.4, 500)), 2.4)
    assert result.status == "pass"
    assert 0.5 * ess < result.metrics["ess"].value < 1.3 * ess


@pytest.mark.parametrize("chains", [1, 50])
def test_correlated_but_correct_samples_pass_also_when_chains_take_turns(chains):
    spins = draw(16, 2.4, 20_000, chains=chains, thin=1, burn_in=2000, algorithm="metropolis")
    result = audit(spins.reshape(chains, -1, 16, 16).swapaxes(0, 1), 2.4)
    assert result.status == "pass"
    assert result.metrics["ess"].value < 2000


def test_one_sign_is_reported_and_not_failed():
    spins = draw(16, 1.5, 2000)
    result = audit(spins * np.sign(spins.sum(axis=(1, 2), keepdims=True)), 1.5)
    assert (result.status, result.tables["audit"].positive_fraction[0]) == ("pass", 1)
    assert "one sign" in result.notes[0]


@pytest.mark.parametrize("rows", [1, 20])
def test_too_few_samples_is_inconclusive(rows):
    assert audit(draw(16, 2.4, rows), 2.4).exit_code == 4
    assert audit(draw(16, 2.4, rows).repeat(100, axis=0), 2.4).exit_code == 4


def test_a_wrong_temperature_fails_and_the_right_one_is_found():
    result = audit(draw(16, 2.424, 10_000), 2.4)
    value, error = result.metrics["fitted_temperature"]
    assert (result.exit_code, "energy" in failures(result)) == (1, True)
    assert abs(value - 2.424) < 4 * error < 0.01


def test_a_mixture_with_the_right_energy_fails_on_its_specific_heat():
    spins = np.random.default_rng(0).permutation(np.concatenate([draw(16, t, 2000) for t in (2.6, 3.0)]))
    assert "specific_heat" in failures(audit(spins, audit(spins, 2.8).metrics["fitted_temperature"].value))


def test_a_missing_seam_fails_on_the_local_conditionals_at_the_edge():
    result = audit(draw(64, 3.0, 3000)[:, :32, :32], 3.0)
    assert any(check.status == "fail" and check.detail.startswith("in the edge") for check in result.checks)


def test_a_weak_field_fails_though_the_energy_is_right():
    spins = draw(8, 4.0, 20_000)
    kept = spins[np.random.default_rng(0).random(len(spins)) < np.exp(0.01 * (spins.sum(axis=(1, 2)) - 64))]
    assert failures(audit(kept, 4.0)) == {"no field"}


def test_drift_and_stray_rows_fail():
    ramp = np.concatenate([draw(16, t, 300) for t in np.linspace(2.2, 2.6, 10)])
    assert "drift" in failures(audit(ramp, 2.4))
    spins = draw(24, 2.0, 5000)
    spins[0] = heat_bath(
        np.random.default_rng(0).choice(np.int8([-1, 1]), (1, 24, 24)), ising(24, 24, 2.0), "", 1, 0
    )
    assert "extreme energies" in failures(audit(spins, 2.0))


def test_other_values_than_spins_are_refused():
    with pytest.raises(latticebench.InputError, match="should be spins"):
        audit(np.random.default_rng(0).integers(-1, 2, (50, 16)), 2.0)


def generated(size, temperature, seed=0):
    """Samples of a model q that is the Ising model at another temperature, with their ln q."""
    spins = draw(size, temperature, 5000, seed)
    bonds = (spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).sum(axis=(1, 2))
    return spins, bonds / temperature - log_partition_function(ising(size, size, temperature))


def test_weighted_observables_and_ln_z_have_honest_errors():
    results = [
        audit(spins, 2.3, log_prob=log_q) for spins, log_q in (generated(5, 2.6, seed) for seed in range(30))
    ]
    table = pd.concat([result.tables["weighted"] for result in results])
    assert_no_alarm(results)
    assert {result.tables["audit"].status[0] for result in results} == {"fail"}
    assert table.effective_fraction.between(0.7, 0.8).all()
    for name in "log_z", "energy", "specific_heat", "abs_magnetization":
        assert (
            0.7 < np.sqrt((((table[name] - table[f"{name}_exact"]) / table[f"{name}_err"]) ** 2).mean()) < 1.4
        )


def test_a_model_that_drops_a_sign_is_out_by_ln_2(tmp_path):
    spins, log_q = generated(9, 2.0)
    np.savetxt(tmp_path / "q.txt", log_q + np.log(2), header="log q")
    result = audit(spins * np.sign(spins.sum(axis=(1, 2), keepdims=True)), 2.0, log_prob=tmp_path / "q.txt")
    row = result.tables["weighted"].iloc[0]
    assert failures(result) == {"weighted log_z"}
    assert row.log_z_exact - row.log_z == pytest.approx(np.log(2))
    assert result.figures()


def test_poor_overlap_gives_no_weighted_numbers_and_bad_log_probabilities_are_refused():
    spins, log_q = generated(16, 3.5)
    result = audit(spins, 2.0, log_prob=log_q)
    assert (result.exit_code, np.isnan(result.metrics["log_z"].value)) == (4, True)
    for wrong, cause in (log_q[1:], "4999 log-probabilities for 5000"), (-log_q, "above 0"):
        with pytest.raises(latticebench.InputError, match=cause):
            audit(spins, 2.0, log_prob=wrong)


@needs_data
@pytest.mark.parametrize(("temperature", "code"), [("2.00", 0), ("2.50", 1)])
def test_the_public_pickles(cli, temperature, code):
    path = DATA / f"Ising2DFM_reSample_L40_T={temperature}.pkl"
    assert (
        cli("run", "audit", "--data", path, "--packed", "--size", 40, "--temperature", temperature).returncode
        == code
    )


@needs_data
def test_the_public_text_file_passes_and_faces_in_columns_are_not_misread():
    temperatures = 1 + 0.1269185 * np.delete(np.arange(21), 10)
    result = audit(DATA / "carrasquilla_Xtest.txt", temperatures)
    assert (result.status, result.tables["audit"].ess[0] > 100) == ("pass", True)
    with pytest.raises(latticebench.InputError, match="64 x 64 lattice in each column"):
        latticebench.run("pca", data=DATA / "olivettifaces.mat")
    assert (
        latticebench.run("pca", data=DATA / "olivettifaces.mat", size=64).tables["projections"].samples[0]
        == 400
    )
