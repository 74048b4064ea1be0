from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench.conformance import Trial, judge
from latticebench.models.phi4 import gaussian_values
from latticebench.phi4.action import Action
from latticebench.phi4.cases import cases, random_action
from latticebench.phi4.contract import Plan
from latticebench_numba.phi4 import NumbaFields, NumbaFieldSampler
from latticebench_numpy.phi4 import SAMPLER as REFERENCE
from latticebench_tasks.phi4.sample import markov
from tests.points import physical

TABLE = pd.read_csv(Path(__file__).parents[2] / "reference" / "phi4_observables.csv").to_dict("records")
actions = st.builds(random_action, st.integers(0, 99), st.integers(3, 7), st.integers(3, 7), st.booleans())


def sample(**options):
    return latticebench.run("phi4-sample", **{"backend": "numba"} | options)


@pytest.mark.parametrize("row", TABLE)
def test_observables_match_independent_simulations(row):
    result = sample(samples=200_000, **{name: row[name] for name in ("size", "mass_squared", "quartic")})
    assert result.status == "pass"
    for name in "action", "phi_squared", "abs_magnetization", "binder":
        value, error = result.metrics[name]
        assert abs(value - row[name]) < 4.5 * np.hypot(error, row[f"{name}_err"])


@given(actions)
def test_the_action_is_equation_4_and_its_gradient_is_right(action):
    phi = np.random.default_rng(0).normal(size=action.a.shape)
    shifted = [np.roll(phi, shift, (0, 1)) for shift in [(0, -1), (-1, 0), (-1, -1), (-1, 1)]]
    pairs = sum((w * phi * other).sum() for w, other in zip(action.links, shifted, strict=False))
    flat, nudges = phi.reshape(1, -1), 1e-6 * np.eye(action.sites)
    assert action(flat) == pytest.approx(
        (action.a * phi**2 + action.b * phi**4 + action.r * phi).sum() - pairs
    )
    assert action.gradient(flat)[0] == pytest.approx(
        (action(flat + nudges) - action(flat - nudges)) / 2e-6, abs=1e-5
    )


@given(actions)
def test_no_two_sites_of_a_colour_are_linked(action):
    plan = Plan.of(action, (0, 0), *np.ones((2, action.sites)), 1)
    assert sorted(plan.order) == list(range(action.sites))
    assert not any(
        np.isin(plan.neighbours[sites], sites).any() for sites in np.split(plan.order, plan.colours[1:-1])
    )


@given(actions)
def test_the_markov_checks_pass_and_can_fail(action):
    fields = np.random.default_rng(0).normal(size=(4, action.sites))
    assert [check.status for check in markov.check_markov(action, fields)] == ["pass", "pass"]
    if action.sites > 9:  # On 3 x 3 with diagonals every site is a neighbour.
        far_reaching = type(
            "Nonlocal", (Action,), {"__call__": lambda s, f: Action.__call__(s, f) + f.sum(1) ** 2}
        )
        wrong = far_reaching(action.links, action.a, action.b, action.r)
        assert [check.status for check in markov.check_markov(wrong, fields)] == ["fail", "fail"]


def test_the_gaussian_closed_form_is_the_sum_over_momenta():
    momenta = 2 * np.pi * np.arange(6) / 6
    stiffness = 0.5 + 4 - 2 * np.add.outer(np.cos(momenta), np.cos(momenta))
    exact = gaussian_values(physical(6, 0.5, 0))
    assert exact["phi_squared"] == pytest.approx((1 / stiffness).mean())
    assert exact["log_z"] == pytest.approx(np.log(2 * np.pi / stiffness).sum() / 2)


@pytest.mark.parametrize("size", [3, 7, 12])
@pytest.mark.parametrize("quartic", [True, False])
def test_inhomogeneous_couplings_with_mixed_signs_and_a_linear_term(tmp_path, size, quartic):
    action = random_action(1, size, size, True, quartic)
    np.savez(tmp_path / "c.npz", **action.arrays())
    result = sample(couplings=tmp_path / "c.npz", samples=5003, out=tmp_path / "out")
    fields = result.ensemble.configurations()
    assert (result.status, fields.shape, fields.dtype) == ("pass", (5003, size, size), np.float32)
    assert result.ensemble.series().action.to_numpy() == pytest.approx(
        action(fields.reshape(5003, -1) * np.float64(1)) / size**2
    )
    assert result.tables["observables"].ess[0] > 2000


def test_a_tilted_double_well_has_the_right_share_of_each_sign():
    def magnetisations(r):
        couplings = Action.uniform((4, 4), 1.4, -0.4, 0.22).arrays() | {"r": np.full((4, 4), r)}
        return sample(couplings=couplings, samples=40_000).ensemble.series().magnetization

    level = magnetisations(0)
    weights = np.exp(-0.01 * 16 * level)
    assert (magnetisations(0.01) > 0).mean() == pytest.approx(
        np.average(level > 0, weights=weights), abs=0.015
    )


def test_errors_are_honest_across_seeds():
    runs = [sample(size=5, mass_squared=0.2, quartic=0, samples=2000, seed=seed) for seed in range(60)]
    table = pd.concat([run.tables["observables"] for run in runs])
    for name in "action", "phi_squared":
        assert (
            0.7 < np.sqrt((((table[name] - table[f"{name}_exact"]) / table[f"{name}_err"]) ** 2).mean()) < 1.4
        )


def test_threads_change_nothing_and_a_work_limit_is_inconclusive():
    one, two = (
        sample(size=12, samples=3000, threads=threads).ensemble.configurations() for threads in (1, 2)
    )
    assert np.array_equal(one, two)
    assert sample(size=32, samples=500, tuning_limit=20).exit_code == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quartic": -1}, "cannot be normalised"),
        ({"quartic": 0, "mass_squared": 0}, "positive definite"),
        ({"quartic": 0, "mass_squared": -0.01, "size": 40}, "positive definite"),
        ({"couplings": {"w": np.ones((2, 4, 4)), "a": np.ones((4, 4))}}, "couplings are w, a and b"),
        ({"couplings": physical(4, 1, 1).arrays() | {"r": np.ones(3)}}, "r has the shape"),
        ({"couplings": physical(4, np.nan, 1).arrays()}, "finite"),
        ({"couplings": physical(4, 1, 1).arrays(), "size": 5}, "of size 4"),
        ({"couplings": physical(4, 1, 1).arrays(), "quartic": 1}, "either"),
    ],
)
def test_bad_actions_are_refused(options, cause):
    with pytest.raises(latticebench.InputError, match=cause):
        sample(**options)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda plan: plan._replace(weights=plan.weights * np.float32(1.05)),
        lambda plan: plan._replace(linear=0),
    ],
    ids=["links too strong", "clusters ignore the linear term"],
)
def test_a_wrong_kernel_fails_every_case(spoil, monkeypatch):
    record = NumbaFields.record
    monkeypatch.setattr(NumbaFields, "record", lambda fields, plan, *rest: record(fields, spoil(plan), *rest))
    trial = Trial(NumbaFieldSampler(), REFERENCE, 0, 1, 1e-5)
    assert [judge(case, lambda: trial).status for case in cases("quick")] == ["fail", "pass", "fail", "fail"]


def audit(data, **options):
    return latticebench.run("audit", model="phi4", data=data, backend="numba", **options)


def test_the_audit_passes_right_fields_and_fails_wrong_ones(cli, tmp_path):
    result = sample(size=8, mass_squared=-0.5, out=tmp_path / "fields")
    assert cli("run", "audit", "--model", "phi4", "--data", "fields").returncode == 0
    fields = result.ensemble.configurations()
    assert audit(fields.repeat(3, axis=0), mass_squared=-0.5).status == "pass"
    assert audit(fields[:20], mass_squared=-0.5).status == "inconclusive"
    assert audit(1.01 * fields, mass_squared=-0.5).status == "fail"
    assert audit(fields, mass_squared=-0.45).status == "fail"
    assert audit(np.concatenate([3 * fields[:1], fields[1:]]), mass_squared=-0.5).status == "fail"
    assert latticebench.run("pca", data=result).status == "pass"


@pytest.mark.parametrize("quartic", [0, 0.7])
def test_a_gaussian_flow_gets_a_verdict_through_its_weights(quartic):
    model = physical(4, 0.9, 0)
    covariance = np.linalg.inv(model.quadratic_form().toarray())
    fields = np.random.default_rng(0).multivariate_normal(np.zeros(16), covariance, 50_000)
    log_q, options = (
        -model(fields) - gaussian_values(model)["log_z"],
        {"mass_squared": 1, "quartic": quartic, "size": 4},
    )
    result = audit(fields, log_prob=log_q, **options)
    assert (result.status, result.tables["audit"].status[0]) == ("pass", "fail")
    assert result.figures()
    failed = [
        check.name
        for check in audit(fields, log_prob=log_q + 0.2, **options).checks
        if check.status == "fail"
    ]
    assert failed == ["weighted log_z"]


def test_the_checks_have_the_names_that_suites_claim():
    names = {check.name for check in sample(size=4, mass_squared=1, quartic=0, samples=2000).checks}
    assert {"equilibrium", "Gaussian action", "Schwinger-Dyson identity for phi"} <= names
