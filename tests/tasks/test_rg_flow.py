import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench.rbm.enumeration import states
from latticebench_tasks.rg_flow import blocking, estimates, tables


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return latticebench.run(
        "rg-flow", size=32, samples=30_000, blocking="rbm", out=tmp_path_factory.mktemp("flow")
    )


def test_majority_blocking_finds_the_exponents_and_the_learned_rule_stands_beside_it(result):
    assert result.status == "pass"
    assert result.metrics["y_t_majority"].value == pytest.approx(1, abs=0.04)
    assert result.metrics["y_h_majority"].value == pytest.approx(15 / 8, abs=0.01)
    learned = result.tables["exponents"].query("blocking == 'rbm' and level == 2")
    assert result.metrics["y_t"].value == pytest.approx(learned.y_t.item())
    assert 0.5 < result.arrays["rule"]["chance_up"][3] < 1
    assert {"flow.png", "exponents.png"} < set(result.files)


def test_flows_part_on_either_side_of_tc(result):
    flow = result.tables["flow"].query("blocking == 'majority'")
    cold, critical, hot = (np.array(rows.nearest + rows.diagonal) for _, rows in flow.groupby("temperature"))
    assert ((cold > critical) & (critical > hot)).all()
    assert np.diff(np.log2(cold - hot)) == pytest.approx([1, 1], abs=0.5)  # The gap grows as 2^y_t.


def test_errors_match_the_scatter_between_seeds():
    runs = [
        latticebench.run("rg-flow", size=16, samples=3000, temperature=3, seed=seed) for seed in range(20)
    ]
    for table, names in ("exponents", tables.EXACT), ("flow", blocking.COUPLINGS):
        values, errors = (
            np.array([run.tables[table][[n + end for n in names]] for run in runs]) for end in ("", "_err")
        )
        assert 0.7 < np.sqrt(np.mean(values.var(axis=0, ddof=1) / np.mean(errors**2, axis=0))) < 1.4


@given(st.lists(st.floats(-0.3, 0.3), min_size=4, max_size=4))
def test_exact_conditionals_give_back_all_four_couplings(couplings):
    spin, *fields = np.indices(blocking.CELLS).reshape(5, -1)
    cells = 1 + (2 * spin - 1) * np.tanh(couplings @ (2 * np.array(fields) - 4))
    assert estimates.couplings(cells[None])[0] == pytest.approx(couplings, abs=1e-8)


def test_each_local_field_is_what_a_flip_does_to_its_operator():
    spins = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (32, 32, 1))
    flipped = spins.copy()
    flipped[0, 0] *= -1
    before, after = map(blocking.measure, (spins, flipped))
    fields = (before.operators - after.operators)[blocking.EVEN, 0] / (2 * spins[0, 0, 0]) / [2, 2, 2, 4]
    cell = np.ravel_multi_index([int(spins[0, 0, 0] < 0), *((fields + 4) // 2).astype(int)], blocking.CELLS)
    assert after.cells[cell] == before.cells[cell] + 1


@pytest.mark.parametrize("rule", [blocking.MAJORITY, np.array([0.1, 0.3, 0.5, 0.7, 0.9])])
def test_a_block_spin_follows_its_rule(rule):
    spins = np.tile(states(4).T.reshape(2, 2, 16), 4000)
    shares = (blocking.block(spins, rule, np.random.default_rng(0)).reshape(4000, 16) > 0).mean(axis=0)
    chances = rule[(states(4) > 0).sum(axis=1)]
    assert (np.abs(shares - chances) <= 4 * np.sqrt(chances * (1 - chances) / 4000)).all()


def test_a_frozen_start_shows_no_couplings_and_says_why():
    result = latticebench.run("rg-flow", size=16, samples=1000, temperature=1)
    assert result.tables["flow"].query("temperature == 1").nearest.isna().all()
    assert result.status == "pass"
    assert "too few spins" in result.notes[-1]
    assert set(result.figures()) == {"flow", "exponents"}


def test_wrong_exponents_and_couplings_fail():
    row = {"blocking": "majority", "y_t": 0.9, "y_t_err": 0.005, "y_h": 1.875, "y_h_err": 0.001}
    assert [check.status for check in tables.check_exponents([row, row])] == ["fail", "pass"]
    row |= {name + end: value for name in blocking.COUPLINGS for end, value in (("", 0), ("_err", 0.001))}
    assert tables.check_starts([row | {"level": 0, "temperature": 2, "nearest": 0.49}])[0].status == "fail"
