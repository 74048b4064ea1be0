"""The sampler that `new-backend` writes for each kernel is right, and a wrong one is caught."""

import runpy

import numpy as np
import pytest

import latticebench
from latticebench.cli.scaffold import write_package
from latticebench.sampling.catalogue import find_model

SMALL = {
    "blume-capel": {"size": 3, "temperature": 1.5},
    "xy": {"size": 3, "temperature": 1.2},
    "phi4": {"size": 3, "mass_squared": 0.5, "quartic": 0},
}


def template(name, folder):
    write_package("mine", folder / "mine", name)
    return runpy.run_path(folder / "mine" / "latticebench_mine" / "sampler.py")["SAMPLER"]


def backend_of(name, sampler):
    return latticebench.Backend("mine", {find_model(name).kernel: sampler})


def statuses(name, sampler, **options):
    report = latticebench.validate(
        backend_of(name, sampler), kernel=find_model(name).kernel, isolate=False, **options
    )
    return {check.status for check in report.checks["mine"]} - {"unsupported"}


@pytest.mark.parametrize("name", SMALL)
def test_the_template_passes_validation_and_samples_its_model(name, tmp_path):
    sampler = template(name, tmp_path)
    assert statuses(name, sampler) == {"pass"}
    result = latticebench.run(
        "sample", model=name, samples=1000, backend=backend_of(name, sampler), **SMALL[name]
    )
    row = result.tables["observables"].iloc[0]
    assert (result.status, row.algorithm) == ("pass", sampler.algorithms[0])
    assert np.isfinite(row.energy_exact)


@pytest.mark.parametrize(
    ("name", "case"), [("blume-capel", "metropolis"), ("xy", "metropolis"), ("phi4", "Gaussian")]
)
def test_a_plain_sampler_that_is_5_percent_too_warm_fails(name, case, tmp_path):
    right = template(name, tmp_path).advance

    def warm(values, model, *rest):
        if name != "phi4":
            return right(values, model.replace(temperature=1.05 * model.temperature), *rest)
        action = model.action
        return right(
            values,
            model.with_action(
                type(action)(*(x / 1.05 for x in (action.links, action.a, action.b, action.r)))
            ),
            *rest,
        )

    assert statuses(name, latticebench.PlainSampler(warm), case=case) == {"fail"}


def test_a_sampler_of_one_model_is_validated_on_that_model_alone(tmp_path):
    right = template("blume-capel", tmp_path).advance

    def only_triangular(spins, model, *rest):
        if model.name != "triangular":
            raise latticebench.UnsupportedError("it knows the triangular model alone")
        return right(spins, model, *rest)

    sampler = latticebench.PlainSampler(only_triangular)
    assert statuses("triangular", sampler, case=["seeds", "every site", "hybrid"]) == {"pass"}
    with pytest.raises(latticebench.InputError, match="triangular model alone"):
        latticebench.run("sample", model="biquadratic", backend=backend_of("triangular", sampler))


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    ("sampler", "options", "cause"),
    [
        (latticebench.PlainSampler(lambda *_: None), {}, "returned NoneType"),
        (latticebench.PlainSampler(lambda values, *_: values + np.nan), {}, "returned nan at site"),
        (latticebench.PlainSampler(lambda values, *_: values, ["one", "two"]), {}, "has one algorithm"),
        (
            latticebench.PlainSampler(lambda values, *_: values, ["mine"]),
            {"algorithm": "hybrid"},
            "It has: mine",
        ),
    ],
)
def test_a_plain_sampler_that_breaks_its_contract_is_told_how(name, sampler, options, cause):
    with pytest.raises(latticebench.LatticebenchError, match=cause):
        latticebench.run("sample", model=name, backend=backend_of(name, sampler), **SMALL[name], **options)
