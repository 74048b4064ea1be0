from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latticebench
from tests.points import physical

REFERENCE = pd.read_csv(Path(__file__).parents[2] / "reference" / "phi4_complex_action.csv")


def fit(**options):
    return latticebench.run("phi4-fit", **{"backend": "numba"} | options)


def reweight(**options):
    return latticebench.run("phi4-reweight", backend="numba", **options)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return fit(out=tmp_path_factory.mktemp("fit"))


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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": physical(5, 1, 1).arrays(), "size": 4}, "of size 5, and not 4"),
        ({"source": "a3", "g3": 0, "g2": 3, "g4": [0, -5]}, "normalis"),
        ({"source": "fit", "g3": 0, "g2": 3, "g4": 0, "fit_g4": -5}, "normalis"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(latticebench.InputError, match=message):
        reweight(**options)
