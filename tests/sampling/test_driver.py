"""What holds for every model, because one driver samples them all."""

import numpy as np
import pytest

from latticebench.sampling import driver
from latticebench.sampling.catalogue import find_model, model_at, usable_models
from latticebench.sampling.sites import Angles
from latticebench.statistics.pilot import Schedule

# Each is slow enough that consecutive steps are correlated.
POINTS = {
    "ising": {"size": 16, "temperature": 2.5, "algorithm": "metropolis"},
    "triangular": {"size": 12, "temperature": 4, "coupling": 1, "algorithm": "metropolis"},
    "blume-capel": {"size": 10, "temperature": 1.8, "algorithm": "metropolis"},
    "biquadratic": {"size": 8, "temperature": 0.45, "algorithm": "metropolis"},
    "xy": {"size": 10, "temperature": 1.1, "algorithm": "metropolis"},
    "phi4": {"size": 24, "mass_squared": -0.95},
}
every_model = pytest.mark.parametrize("name", POINTS)


def test_every_built_in_model_is_tried_here():
    assert [model.name for model in usable_models()] == list(POINTS)


@every_model
def test_a_given_burn_in_is_exact_and_the_reported_schedule_repeats_a_run(name, run):
    options = {"model": name, "samples": 320} | POINTS[name] | {"algorithm": "auto"}
    assert run("sample", burn_in=7, **options).tables["observables"].burn_in[0] == 7
    tuned = run("sample", **options)
    row = tuned.tables["observables"].iloc[0]
    again = run("sample", burn_in=row.burn_in, thin=row.thin, **options)
    assert np.allclose(tuned.ensemble.series().iloc[:, 1:], again.ensemble.series().iloc[:, 1:])


@every_model
@pytest.mark.parametrize("burn_in", [None, 400])
def test_a_pilot_that_thins_too_little_is_made_good(name, burn_in, run, monkeypatch):
    def hasty(observe, sites, split, limits):
        list(observe(np.array([300]), 1))
        return [Schedule(300, 1)]

    monkeypatch.setattr(driver, "run_pilot", hasty)
    options = {"model": name, "samples": 3200} | POINTS[name]
    result = run("sample", burn_in=burn_in, **options)
    row = result.tables["observables"].iloc[0]
    assert row.ess >= 1600
    again = run("sample", burn_in=row.burn_in, thin=row.thin, **options)
    assert np.allclose(*(one.ensemble.series().magnetization.abs() for one in (result, again)))
    assert row.burn_in > 300 if burn_in is None else row.burn_in == burn_in


@every_model
def test_an_ensemble_remembers_that_it_did_not_reach_equilibrium(name, run):
    unsettled = run("sample", model=name, samples=500, tuning_limit=5, **POINTS[name])
    assert {check.status for check in unsettled.checks} == {"inconclusive"}
    assert run("pca", data=unsettled).status == "inconclusive"
    assert not run("reweight", data=unsettled).tables["reweighted"].trusted.any()


@every_model
def test_the_series_are_those_that_the_models_definition_gives(name, run):
    ensemble = run("sample", model=name, samples=50, **POINTS[name]).ensemble
    facts, series, configurations = ensemble.attributes[0], ensemble.series(), ensemble.configurations()
    model = model_at(
        name, ensemble.shape(0), **{key: facts[key] for key in find_model(name).parameter_fields()}
    )
    tolerance = 1e-5 if isinstance(model.site, Angles) else 1e-12
    assert np.allclose(series[model.energy_name], model.energy(configurations) / model.sites, atol=tolerance)
    assert np.allclose(series.magnetization, model.order(configurations), atol=tolerance)


@pytest.mark.parametrize("name", ["ising", "triangular", "blume-capel", "biquadratic"])
def test_local_energies_differ_as_the_whole_energy_does(name):
    generator, definition = np.random.default_rng(0), find_model(name)
    model = definition(
        shape=(3, 5), **{key: generator.uniform(0.5, 2) for key in definition.parameter_fields()}
    )
    spins = generator.choice(np.array(model.site.values, np.int8), (7, 3, 5))
    local, whole = model.local_energies(spins)[:, :, 2, 4], []
    for value in model.site.values:
        spins[:, 2, 4] = value
        whole.append(model.energy(spins))
    assert np.allclose(np.diff(local, axis=0), np.diff(whole, axis=0))
