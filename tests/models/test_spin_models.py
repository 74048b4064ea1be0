"""`sample` on the other models."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latticebench
from latticebench.models.xy import mean_alignment
from latticebench.sampling.observables import NAMES
from tests.points import point

REFERENCE = Path(__file__).parents[1] / "reference"
ENUMERATED = pd.read_csv(REFERENCE / "enumerated_models.csv")
OPTIONS = ["model", "size", "temperature", "coupling", "crystal_field", "biquadratic"]


def near(metric, expected, other_error=0.0):
    return abs(metric.value - expected) < 4 * math.hypot(metric.error, other_error)


@pytest.mark.parametrize("number", ENUMERATED.index)
def test_enumeration_is_the_references_and_samples_agree_with_it(run, number):
    row = ENUMERATED.loc[number]
    result = run("sample", **row[OPTIONS].dropna())
    exact = result.tables["observables"].iloc[0][[f"{name}_exact" for name in NAMES]]
    assert exact.tolist() == pytest.approx(row[list(NAMES)].tolist(), rel=1e-9)
    assert [check.status for check in result.checks] == ["pass"] * 6


@pytest.mark.parametrize("row", pd.read_csv(REFERENCE / "xy_observables.csv").to_dict("records"), ids=str)
def test_xy_agrees_with_an_independent_simulation(run, row):
    result = run("sample", model="xy", size=row["size"], temperature=row["temperature"], samples=50_000)
    assert result.status == "pass"
    assert all(
        near(result.metrics[name], row[name], row[f"{name}_err"]) for name in ("energy", "abs_magnetization")
    )


def test_the_dual_sum_gives_the_xy_models_high_temperature_series():
    # Each link gives K/2, and the loops of three links round the torus K^2/4.
    assert mean_alignment(3, 1e-3) == pytest.approx(1e-3 + 1e-6 / 2, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "triangular", "size": 5, "temperature": 0.3},
        {
            "model": "blume-capel",
            "size": 3,
            "temperature": 0.3,
            "coupling": -1,
            "crystal_field": [-1, 0.7, 1.95],
        },
        {"model": "blume-capel", "size": 4, "temperature": 0.2, "coupling": -1, "crystal_field": 2},
        {"model": "biquadratic", "size": [3, 4], "temperature": 0.05, "coupling": -0.1},
        {"model": "biquadratic", "size": [3, 4], "temperature": 0.3, "coupling": 1, "biquadratic": 0.5},
        {"model": "biquadratic", "size": 3, "temperature": [1e-30, 1, 1e30], "biquadratic": -1},
        {"model": "blume-capel", "size": 3, "temperature": 1, "coupling": 0},
        {"model": "xy", "size": [3, 6], "temperature": [0.01, 1, 1000], "coupling": -1},
    ],
    ids=str,
)
def test_odd_sizes_either_sign_and_extreme_temperatures_pass(run, options):
    assert run("sample", samples=4000, **options).status == "pass"


@pytest.mark.parametrize(
    ("options", "energy"),
    [
        ({"model": "triangular", "size": 12, "temperature": 0.05}, -1),
        ({"model": "triangular", "size": 13, "temperature": 0.05}, -1),
        ({"model": "biquadratic", "size": 16, "temperature": 0.01}, -0.1),
        ({"model": "blume-capel", "size": 32, "temperature": 0.05, "crystal_field": 1.99}, -0.01),
        ({"model": "blume-capel", "size": 32, "temperature": 0.05, "crystal_field": 2.01}, 0),
        ({"model": "xy", "size": 24, "temperature": 1e-3}, -2 + 0.5e-3 * 575 / 576),
        (
            {"model": "xy", "size": 15, "temperature": 1e-3, "coupling": -1},
            -2 * math.cos(math.pi / 15) + 0.5e-3 * 224 / 225,
        ),
    ],
    ids=str,
)
def test_cold_defaults_find_the_ground_state(run, options, energy):
    result = run("sample", samples=2000, **options)
    assert result.status == "pass"
    assert near(result.metrics["energy"], energy, 1e-7)


def test_tempering_weighs_the_triangular_ground_states_that_single_flips_cannot_join(run):
    options = {"model": "triangular", "size": 4, "temperature": 0.1, "tuning_limit": 3000}
    assert run("sample", **options).status == "pass"
    assert run("sample", algorithm="metropolis", **options).status == "inconclusive"


def test_at_coexistence_the_two_ordered_phases_have_two_thirds_of_the_weight(run):
    result = run("sample", model="blume-capel", size=24, temperature=0.1, crystal_field=2, chains=1)
    assert result.status == "pass"
    assert near(result.metrics["abs_magnetization"], 2 / 3)


@pytest.mark.parametrize("chains", [None, 1])
@pytest.mark.parametrize("schedule", [{"tuning_limit": 2000}, {"burn_in": 500, "thin": 4}], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {"model": "blume-capel", "size": 16, "temperature": 0.4, "crystal_field": 1.99},
        {"model": "triangular", "size": 12, "temperature": 0.1},
        {"model": "xy", "size": 16, "temperature": 0.05},
    ],
    ids=str,
)
def test_chains_that_cannot_leave_their_phase_are_inconclusive(run, options, schedule, chains):
    result = run("sample", algorithm="metropolis", samples=300, chains=chains, **options, **schedule)
    assert result.status == "inconclusive"
    assert not result.tables["observables"].equilibrated.any()


@pytest.mark.parametrize(
    "model",
    [
        point("triangular", 4, 4, temperature=0.6, coupling=-1),
        point("blume-capel", 4, 4, temperature=0.4, coupling=1, crystal_field=1.99),
        point("biquadratic", 4, 4, temperature=0.15, coupling=0.1, biquadratic=1),
    ],
    ids=str,
)
def test_errors_are_honest(run, model):
    options, exact = (
        {"model": model.name, "size": 4, "samples": 4000} | model.parameters,
        model.exact_values(),
    )
    found = [run("sample", seed=seed, **options).metrics for seed in range(20)]
    scores = [(one[name].value - exact[name]) / one[name].error for one in found for name in NAMES]
    assert 0.7 < math.sqrt(np.mean(np.square(scores))) < 1.4


def test_errors_allow_for_a_rival_phase_that_the_run_may_have_missed(run):
    model = point(
        "blume-capel", 4, 4, temperature=0.2, coupling=1, crystal_field=1.9
    )  # Two samples in 10,000 are of the vacant phase.
    for seed in range(10):
        found = run("sample", model=model.name, size=4, seed=seed, **model.parameters).metrics
        assert all(near(found[name], value) for name, value in model.exact_values().items())


def test_a_point_is_the_same_alone_and_in_a_scan(run):
    options = {"model": "blume-capel", "size": 5, "temperature": 0.5, "coupling": -1, "samples": 100}
    alone, scan = (run("sample", crystal_field=fields, **options) for fields in (1.9, [0, 1.9]))
    assert np.array_equal(alone.ensemble.configurations(), scan.ensemble.configurations(crystal_field=1.9))
    pd.testing.assert_series_equal(
        *(one.tables["observables"].iloc[-1] for one in (alone, scan)), check_names=False
    )


@pytest.mark.parametrize("name", ["triangular", "blume-capel", "biquadratic", "xy"])
def test_a_saved_ensemble_holds_the_configurations_of_its_series(run, name, tmp_path):
    run("sample", model=name, size=5, temperature=0.9, samples=101, chains=7, out=tmp_path)
    ensemble = latticebench.load(tmp_path).ensemble
    s, series = ensemble.configurations(), ensemble.series()
    right, down, across, back = (np.roll(s, shift, (1, 2)) for shift in [(0, 1), (1, 0), (1, 1), (1, -1)])
    energy = {
        "triangular": s * (right + down + across),
        "blume-capel": -s * (right + down),
        "biquadratic": -0.1 * s * (across + back) + s**2 * (right**2 + down**2),
        "xy": -np.cos(s - right) - np.cos(s - down),
    }[name]
    order = np.abs(np.exp(1j * s).mean(axis=(1, 2))) if name == "xy" else s.mean(axis=(1, 2))
    assert s.shape == (101, 5, 5)
    assert np.allclose([series.energy, series.magnetization], [energy.mean(axis=(1, 2)), order], atol=1e-5)


def test_both_checkerboards_and_both_signs_appear_in_every_cold_chain(run):
    spins = run(
        "sample", model="biquadratic", size=6, temperature=0.01, samples=60, chains=1
    ).ensemble.configurations()
    assert len(np.unique(spins, axis=0)) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crystal_field": 1}, "--crystal-field has no meaning for --model ising"),
        ({"model": "xy", "biquadratic": 1}, "--biquadratic has no meaning for --model xy"),
        ({"model": "blume-capel", "algorithm": "wolff"}, "It has: auto, metropolis, hybrid, tempering"),
        ({"algorithm": "tempering"}, "has no tempering"),
        ({"model": "xy", "algorithm": "tempering"}, "has no tempering"),
        ({"model": "xy", "temperature": 1e-6}, "temperatures from 0.0001"),
        ({"model": "triangular", "size": 5000}, "sides up to 4,096"),
        ({"model": "blume-capel", "crystal_field": "nan"}, "invalid crystal_field"),
        ({"model": ["xy"]}, "invalid model"),
    ],
)
def test_bad_options_are_refused(run, options, message):
    with pytest.raises(latticebench.InputError, match=message):
        run("sample", **options)
