from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latticebench
from latticebench.phi4.action import Action
from latticebench.phi4.cases import random_action
from latticebench.phi4.free_energy import log_ratio
from latticebench.phi4.identities import gaussian_values
from latticebench.phi4.sampling import FieldSampling
from latticebench_numba.fields import SAMPLER

REFERENCE = pd.read_csv(Path(__file__).parents[1] / "reference" / "phi4_complex_action.csv")


def fit(**options):
    return latticebench.run("phi4-fit", **{"backend": "numba"} | options)


def reweight(**options):
    return latticebench.run("phi4-reweight", backend="numba", **options)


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
    start, end = Action.physical(6, 4, 0), random_action(0, 6, 6, True, quartic=False)
    value, error = log_ratio(FieldSampling(SAMPLER, 4000), start, end)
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


def deviations(table):
    both = table[table.trusted].merge(REFERENCE, on="g4", suffixes=("", "_reference"))
    names = "action_re", "abs_magnetization_re", "mean_phase"
    return np.array(
        [
            (both[n] - both[f"{n}_reference"]) / np.hypot(both[f"{n}_err"], both[f"{n}_err_reference"])
            for n in names
        ]
    )


def test_by_default_the_papers_range_is_trusted_and_right(tmp_path):
    result = reweight(out=tmp_path)
    table = result.tables["reweighted"]
    assert (result.status, table.trusted.all(), table.g4.min(), table.g4.max()) == (
        "pass",
        True,
        -1.15,
        -0.85,
    )
    assert deviations(table).shape == (3, 5)
    assert np.abs(deviations(table)).max() < 4
    assert result.tables["weight_function"].groupby("g4").weight_re.sum().to_numpy() == pytest.approx(1)


def test_errors_of_trusted_values_are_honest_across_seeds(paper):
    runs = [
        reweight(source=paper, g4=[-1.05, -1, -0.9, -0.7], samples=100_000, seed=seed) for seed in range(20)
    ]
    table = pd.concat([run.tables["reweighted"] for run in runs])
    assert not table.trusted[table.g4 == -0.7].any()
    assert 0.7 < np.sqrt((deviations(table) ** 2).mean()) < 1.4


def test_from_a3_only_small_g4_is_trusted():
    table = reweight(source="a3", g4=[-1, -0.5, -0.1], samples=400_000).tables["reweighted"]
    assert table.trusted.tolist() == [False, False, True]
    assert table.action_re[:2].isna().all()
    assert np.abs(deviations(table)).max() < 4


def test_a_severe_sign_problem_is_not_trusted(paper):
    assert reweight(source=paper.folder, g4=-1, g5=2, samples=50_000).exit_code == 4


def test_a_mode_that_the_fit_misses_is_not_hidden():
    """With g1 = 0, reversing one sublattice is a symmetry, and the fit holds only one of the two halves."""
    result = fit(g1=0, g4=-1.5)
    assert result.metrics["kl"].value > np.log(2)
    assert result.tables["history"].kl_is_bound.all()
    refuted = reweight(g1=0, g4=[-1.5, -1.48], source=result, samples=200_000)
    assert (refuted.exit_code, refuted.tables["reweighted"].trusted.any()) == (1, False)
