"""A model's parameters as the options of every task that samples or reads data."""

import json
import shlex

import numpy as np
import pytest

import latticebench
from latticebench.analysis import SampleParameters
from latticebench.parameters import parse


def points(**given):
    return [str(point) for point in parse(SampleParameters, given).points]


def test_every_parameter_can_be_scanned_and_the_last_changes_fastest():
    found = points(size=4, temperature="1,2", coupling=[1, -1])
    assert found == ["4x4 T=1 J=1", "4x4 T=1 J=-1", "4x4 T=2 J=1", "4x4 T=2 J=-1"]


def test_the_first_parameter_of_a_default_scan_replaces_the_rest_of_it():
    assert points(model="blume-capel", size=4, temperature=2) == ["blume-capel 4x4 T=2 J=1 D=0"]
    assert points(model="blume-capel", size=4, crystal_field=1) == ["blume-capel 4x4 T=1 J=1 D=1"]
    assert len(points(model="blume-capel", size=4, coupling=2)) == 12


def test_a_result_records_its_own_models_parameters_and_a_command_that_repeats_it(cli, run):
    result = run(
        "sample", model="blume-capel", size=3, temperature=np.array([1.0, 2.0]), coupling=-1, samples=64
    )
    assert [result.params[name] for name in ("temperature", "coupling", "crystal_field")] == [[1, 2], -1, [0]]
    assert "biquadratic" not in result.params
    assert json.loads(cli(*shlex.split(result.command)[1:], "--json").stdout)["params"] == result.params


def test_a_value_for_each_of_many_rows_is_recorded_briefly_and_still_tells_requests_apart(run, tmp_path):
    spins = np.random.default_rng(0).choice([-1, 1], (3000, 4, 4))
    first = run("pca", data=spins, temperature=np.repeat([2.0, 3.0], 1500), out=tmp_path)
    assert first.params["temperature"] == "<ndarray>"
    with pytest.raises(latticebench.InputError, match="different run"):
        run("pca", data=spins, temperature=np.repeat([2.0, 4.0], 1500), out=tmp_path)


def test_fields_are_reweighted_in_their_mass_to_the_gaussian_closed_form(run):
    options = {"model": "phi4", "size": 4, "quartic": 0}
    table = run("reweight", mass_squared=[0.6, 1, 1.6], targets=[0.8, 1.3], **options).tables["reweighted"]
    momenta = 2 * np.pi * np.arange(4) / 4
    gradient = 4 - 2 * np.add.outer(np.cos(momenta), np.cos(momenta))
    for row in table.itertuples():
        expected = {
            "energy": 0.5,
            "specific_heat": 0.5,
            "abs_magnetization": np.sqrt(2 / (np.pi * 16 * row.mass_squared)),
            "free_energy_difference": np.log((gradient + row.mass_squared) / (gradient + 0.6)).sum() / 2,
        }
        assert all(
            abs(getattr(row, name) - x) < 4 * getattr(row, f"{name}_err") for name, x in expected.items()
        )
    assert table.trusted.all()


def test_a_rectangular_ensemble_is_analysed_and_audited(run):
    couplings = {"w": np.ones((2, 4, 6)), "a": np.full((4, 6), 2.0), "b": np.full((4, 6), 0.2)}
    sampled = run("phi4-sample", couplings=couplings, samples=4000)
    components = run("pca", data=sampled)
    assert components.arrays["components"]["weights_4"].shape == (10, 4, 6)
    assert np.allclose(components.arrays["components"]["weights_4"][0], 24**-0.5, atol=0.03)
    assert components.figures()
    assert run("audit", data=sampled, couplings=couplings).status == "pass"
    assert run("audit", data=sampled, couplings=couplings | {"a": couplings["a"] * 1.05}).status == "fail"
