import numpy as np
import pytest

import latticebench
from latticebench.models.phi4 import gaussian_values
from latticebench.phi4.action import Action
from latticebench.phi4.cases import random_action
from latticebench.sampling.chains import Settings
from latticebench_numba.phi4 import SAMPLER
from latticebench_tasks.shared.phi4_free_energy import log_ratio
from tests.points import physical


def fit(**options):
    return latticebench.run("phi4-fit", **{"backend": "numba"} | options)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return fit(out=tmp_path_factory.mktemp("fit"))


@pytest.mark.parametrize(
    "options", [{"seed": 0}, {"seed": 1, "size": 5}, {"backend": "numpy", "samples": 1000}]
)
def test_a3_is_recovered_to_1e_8(options):
    result = fit(g4=0, epochs=30, **options)
    assert result.status == "pass"
    for name, value in {"w": 1, "a": 1.52425, "b": 0.175}.items():
        assert np.abs(result.arrays["couplings"][name] - value).max() < 1e-8


def test_the_papers_target(paper):
    assert paper.status == "pass"
    assert paper.metrics["kl"].value <= 0.065
    assert paper.metrics["kl_a3"].value == pytest.approx(105, abs=1)  # One reweighting would say about 58.
    assert paper.tables["history"].kl_is_bound.iloc[[0, -1]].tolist() == [True, False]
    assert latticebench.run("phi4-sample", couplings=paper.folder, backend="numba").status == "pass"


def test_a_path_of_reweightings_gives_the_gaussian_ratio():
    start, end = physical(6, 4, 0), random_action(0, 6, 6, True, quartic=False)
    value, error = log_ratio(Settings(SAMPLER, 4000), start, end)
    assert abs(value - gaussian_values(end)["log_z"] + gaussian_values(start)["log_z"]) < 4 * error < 0.2


def test_size_16_converges():
    result = fit(size=16)
    assert result.status == "pass"
    assert result.metrics["kl"].value < 16 * 0.07


def test_a_function_can_be_the_target(tmp_path):
    wanted = random_action(3, 4, 4, False)
    wanted = Action(wanted.links, wanted.a, wanted.b, 0 * wanted.r)
    result = fit(target=lambda fields: wanted(fields.reshape(-1, 16)) + 7, out=tmp_path)
    assert all(
        np.abs(result.arrays["couplings"][name] - array).max() < 1e-8
        for name, array in wanted.arrays().items()
    )
    with pytest.raises(latticebench.InputError, match="different run"):
        fit(target=lambda fields: (fields**4).sum(axis=(1, 2)), out=tmp_path)
    for wrong in np.sum, lambda fields: np.nan * fields[:, 0, 0], lambda _: 1 / 0:
        with pytest.raises(latticebench.InputError, match="the target"):
            fit(target=wrong)


@pytest.mark.parametrize(
    "target", [{"g2": 3, "g3": 0, "g4": 0}, {"target": lambda f: np.abs(f).sum(axis=(1, 2))}]
)
def test_b_stays_positive_where_the_best_fit_has_none(target):
    result = fit(**target)
    assert 0 < result.arrays["couplings"]["b"].min() < 1e-3
    assert result.metrics.get("kl", result.metrics.get("kl_lower_bound")).value < 1


def test_the_papers_rule_descends_and_says_that_it_has_not_converged():
    start, result = (fit(g4=0, optimizer="gradient", epochs=epochs, samples=2000) for epochs in (1, 200))
    assert result.metrics["kl"].value < 0.5 * start.metrics["kl"].value
    assert (result.exit_code, "has not converged" in result.checks[0].detail) == (4, True)
