import numpy as np
import pandas as pd
import pymbar
import pytest

import latticebench
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.models.kaufman import log_partition_function
from latticebench.sampling.observables import NAMES
from tests.points import ising


def reweight(**options):
    return latticebench.run("reweight", backend="numba", **options)


def deviations(table):
    """From exact, in units of the error."""
    rows = []
    for row in table[table.trusted].to_dict("records"):
        model, reference = (
            ising(row["size"], row["size"], row[t], row["coupling"])
            for t in ("temperature", "reference_temperature")
        )
        exact = model.exact_values()
        if model != reference:
            exact["free_energy_difference"] = log_partition_function(reference) - log_partition_function(
                model
            )
        rows.append({name: (row[name] - value) / row[f"{name}_err"] for name, value in exact.items()})
    return pd.DataFrame(rows)


@pytest.mark.parametrize("coupling", [1, -1])
def test_l_4_from_beta_040_to_044_matches_enumeration(coupling):
    table = reweight(size=4, temperature=1 / 0.40, targets=1 / 0.44, coupling=coupling, samples=10**6).tables[
        "reweighted"
    ]
    assert table.energy_err[0] < 0.001
    assert deviations(table).shape == (1, 6)
    assert (deviations(table).abs() < 4).all(axis=None)


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:pymbar")
def test_estimates_and_errors_are_pymbars():
    temperatures, targets = np.array([2.0, 2.2, 2.4, 2.7]), np.array([2.05, 2.3, 2.6])
    data = latticebench.run("sample", size=10, temperature=temperatures, samples=4000, thin=30).ensemble
    series = pd.concat([data.series(temperature=t) for t in temperatures])
    energies = 100 * series.energy.to_numpy()
    other = pymbar.MBAR(np.outer(1 / np.append(temperatures, targets), energies), [4000] * 4 + [0] * 3)
    table = reweight(data=data, targets=targets).tables["reweighted"]
    free = other.compute_free_energy_differences()
    expected = {"free_energy_difference": (free["Delta_f"][0], free["dDelta_f"][0])}
    for name, values in ("energy", series.energy), ("abs_magnetization", series.magnetization.abs()):
        found = other.compute_expectations(values.to_numpy(copy=True))
        expected[name] = found["mu"], found["sigma"]
    for name, (values, errors) in expected.items():
        assert table[name].to_numpy() == pytest.approx(values[4:], rel=1e-7)
        assert table[f"{name}_err"].to_numpy() == pytest.approx(errors[4:], rel=0.35)  # 64 blocks: 9% noise.


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": [1.9, 2.2, 2.5, 2.9], "samples": 3000},
        {"temperature": 2.3, "chains": 1, "thin": 1, "algorithm": "metropolis", "samples": 100_000},
    ],
    ids=["several sources", "one correlated chain"],
)
def test_errors_of_trusted_values_are_honest_across_seeds(options):
    runs = [
        reweight(size=8, targets="1.5:3.5:0.25", seed=seed, no_configurations=True, **options)
        for seed in range(30)
    ]
    rms = np.sqrt((deviations(pd.concat([run.tables["reweighted"] for run in runs])) ** 2).mean())
    assert len(rms) == 3
    assert rms.between(0.7, 1.4).all()


@pytest.mark.parametrize(
    "options",
    [
        {"size": 32, "temperature": 1 / 0.2, "targets": 1 / 0.6},
        {"size": 8, "temperature": 0.4, "targets": 3},
        {"size": 32, "temperature": [1.5, 5], "targets": 2.3},
        {"size": 8, "temperature": 2.3, "targets": 2.3, "samples": 1},
        {"size": 8, "temperature": 2.3, "targets": 1e-30, "samples": 30},
    ],
    ids=["far off", "from a frozen source", "in a gap", "one sample", "absolute zero"],
)
def test_a_target_without_overlap_has_no_numbers(options):
    result = reweight(**options)
    table = result.tables["reweighted"]
    assert table.trusted.tolist() == [False]
    assert table[[*NAMES, "free_energy_difference"]].isna().all(axis=None)
    assert result.exit_code == 4
    assert result.figures()


def test_sources_that_do_not_overlap_are_not_joined():
    result = reweight(size=32, temperature=[1.5, 5], targets=[1.51, 4.9])
    assert result.tables["reweighted"].reference_temperature.tolist() == [1.5, 5]
    assert (deviations(result.tables["reweighted"]).abs() < 4).all(axis=None)
    assert "start afresh" in result.notes[0]


def test_energies_near_minus_two_million_do_not_overflow():
    table = reweight(
        size=1024, temperature=1.5, targets=[1.5001, 1.6], samples=600, no_configurations=True
    ).tables["reweighted"]
    assert table.trusted.tolist() == [True, False]
    assert (deviations(table).abs() < 4).all(axis=None)


def test_a_users_array_gives_what_our_ensemble_does():
    data = latticebench.run("sample", size=8, temperature=[2.2, 2.6], samples=2000).ensemble
    spins = np.concatenate([data.configurations(temperature=t) for t in (2.2, 2.6)])
    ours, theirs = reweight(data=data), reweight(data=spins > 0, temperature="2.2,2.6")
    pd.testing.assert_frame_equal(*(run.tables["reweighted"][list(NAMES)] for run in (ours, theirs)))


@pytest.mark.parametrize("seeds", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_several_sizes_give_tc_and_the_exponents(seeds):
    runs = [
        reweight(size=[12, 24, 48], temperature="2.2:2.36:0.04", seed=seed, no_configurations=True)
        for seed in range(seeds)
    ]
    for name, exact, within in (
        ("critical_temperature", CRITICAL_TEMPERATURE, 0.002),
        ("nu", 1, 0.03),
        ("gamma_over_nu", 1.75, 0.01),
    ):
        values, errors = np.array([run.metrics[name] for run in runs]).T
        assert abs(values.mean() - exact) < within
        assert seeds < 20 or 0.7 < np.sqrt(np.mean(((values - exact) / errors) ** 2)) < 1.4
    assert runs[0].figures()


def test_no_tc_where_the_cumulants_do_not_cross():
    result = reweight(size=[8, 16], temperature=[2.8, 3.0])
    assert result.metrics == {}
    assert "do not clearly cross" in result.notes[-1]


def test_errors_allow_for_chains_that_take_turns():
    def run(seed):
        options = {"samples": 25_600, "chains": 64, "thin": 1, "burn_in": 2000, "algorithm": "metropolis"}
        spins = latticebench.run(
            "sample", size=8, temperature=2.3, seed=seed, **options
        ).ensemble.configurations()
        return reweight(data=spins.reshape(64, -1, 8, 8).swapaxes(0, 1), temperature=2.3, targets=2.3)

    table = pd.concat([run(seed).tables["reweighted"] for seed in range(20)])
    assert (table.ess < 8000).all()
    assert np.sqrt((deviations(table).energy ** 2).mean()) < 1.4


def test_repeated_data_count_once_and_an_ensemble_is_never_relabelled():
    def ess(*data, **options):
        return reweight(data=list(data), targets=2.3, **options).tables["reweighted"].ess[0]

    one, again, other = (
        latticebench.run("sample", size=8, temperature=2.3, samples=2000, seed=s) for s in (0, 0, 1)
    )
    assert ess(one, again) == ess(one) < 0.7 * ess(one, other)
    assert ess(np.tile(one.ensemble.configurations(), (5, 1, 1)), temperature=2.3) < 2200
    for claim in {"temperature": 2.6}, {"coupling": 2}:
        with pytest.raises(latticebench.InputError, match="the ensemble"):
            ess(one, **claim)
