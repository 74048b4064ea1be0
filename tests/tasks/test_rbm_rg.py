import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench import InputError, RbmStack
from latticebench.experiment import Context
from latticebench.rbm import enumeration
from latticebench.rbm.cases import random_machine
from latticebench.rbm.contract import Machine, Rule
from latticebench.sampling import bits
from latticebench_numba import rbm as numba_rbm
from latticebench_numpy.rbm import TRAINER as REFERENCE
from latticebench_tasks.rbm_rg import geometry, mapping
from latticebench_tasks.rbm_rg.layers import Layer, Rows, hold_out, mean_of
from tests.emulation.loading import emulated_backend

SMALL = {"size": 12, "samples": 3000, "epochs": 10, "batch": 20}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return latticebench.run("rbm-rg", backend="numba", out=tmp_path_factory.mktemp("stack"), **SMALL)


def test_the_papers_stack_learns_block_spins_and_the_control_does_not():
    result = latticebench.run("rbm-rg", backend="numba", threads=1)
    layers, (control,) = result.tables["layers"], result.tables["control"].itertuples()
    assert result.status == "pass"
    assert RbmStack.load(result).units == [1600, 400, 100, 25]
    assert layers.locality[0] >= 0.8 > 0.6 > control.locality
    assert (np.diff(layers.radius) > 0).all()
    assert layers.majority_agreement.min() > 0.85 > 0.7 > control.majority_agreement
    assert layers.spacing.min() > 0.8 > 0.6 > control.spacing
    assert result.notes == []


def test_saved_weights_coarse_grain_new_data(small, tmp_path):
    RbmStack.load(small).save(tmp_path / "mine.npz")
    spins = latticebench.run(
        "sample", size=12, temperature=2.45, samples=200, seed=5
    ).ensemble.configurations()
    for stack in map(RbmStack.load, [small.folder, small.folder / "weights.npz", tmp_path / "mine.npz"]):
        layers = stack.coarse_grain(spins)
        assert [layer.shape for layer in layers] == [(200, 36), (200, 9), (200, 1)]
        assert np.array_equal(
            layers[0],
            np.sign(spins.reshape(200, -1) @ stack.machines[0].weights + stack.machines[0].hidden_bias),
        )
        assert (np.sign(stack.reconstruct(layers[0], 1)) == spins.reshape(200, -1)).mean() > 0.8
    assert np.array_equal(stack.coarse_grain(spins[0] > 0)[1], layers[1][0])
    assert not np.array_equal(stack.coarse_grain(spins, seed=1)[0], layers[0])
    assert {"fields.png", "centres.png", "coarse_graining.png", "training.png"} < set(small.files)
    with pytest.raises(InputError, match="exists"):
        stack.save(tmp_path / "mine.npz")
    with pytest.raises(InputError, match="144 units"):
        stack.coarse_grain(np.ones((3, 10, 10)))
    with pytest.raises(InputError, match="should be spins"):
        stack.coarse_grain(0.5 * spins)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b2": np.zeros(3)}, "do not fit"),
        ({"c1": np.full(144, np.nan)}, "finite"),
        ({"w1": [print]}, "pickle"),
    ],
)
def test_a_damaged_file_of_weights_is_refused(small, tmp_path, change, message):
    np.savez(tmp_path / "weights.npz", **small.arrays["weights"] | change)
    with pytest.raises(InputError, match=message):
        RbmStack.load(tmp_path)


@pytest.mark.parametrize("name", ["numpy", "cupy"])
def test_other_backends_learn_the_same_from_supplied_data(small, register, name):
    if name == "cupy":
        name = register(None, others=emulated_backend().kernels)
    options = {"data": small.ensemble.configurations()[:600], "layers": "144-20", "epochs": 2, "batch": 25}
    ours, numba = (
        latticebench.run("rbm-rg", backend=backend, persistent=True, steps=2, no_control=True, **options)
        for backend in (name, "numba")
    )
    (row,), (other,) = (result.tables["layers"].itertuples() for result in (ours, numba))
    assert row.units == 20
    assert row.pseudo_likelihood == pytest.approx(other.pseudo_likelihood, abs=row.pseudo_likelihood_err)
    assert row.pseudo_likelihood > -0.6


@given(st.integers(1, 100), st.integers(1, 100), st.integers(1, 40), st.booleans(), st.integers(2, 4))
def test_numba_gives_the_same_bits_on_any_number_of_threads(visible, hidden, batch, persistent, threads):
    generator = np.random.default_rng(0)
    machine, data = (
        random_machine(generator, visible, hidden),
        np.packbits(generator.random((90, visible)) < 0.5, 1),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba_rbm, "PRODUCTS_WORTH_A_THREAD", 1)
        runs = [
            numba_rbm.TRAINER.open(machine, data, Rule(batch, 2, persistent, 0.5, 0.01), n)
            for n in (1, threads)
        ]
        assert np.array_equal(*(numba_rbm.TRAINER.fields(machine, data, n) for n in (1, threads)))
    for run in runs:
        run.train(np.arange(batch + 3), 0.1, (1, 2), 0)
    assert all(map(np.array_equal, *(run.machine() for run in runs)))


@given(st.integers(0, 2**32), st.integers(1, 6), st.floats(0.01, 3))
def test_equations_15_to_19_hold_for_any_machine_and_7_20_21_do_not(seed, hidden, spread):
    generator = np.random.default_rng(seed)
    machine = Machine(*(spread * generator.normal(size=shape) for shape in ((9, hidden), 9, hidden)))
    assert max(mapping.general_residuals(machine).values()) < 1e-10
    assert min(mapping.exactness_residuals(machine).values()) > 1e-4


def test_an_exact_machine_has_no_divergence_and_training_comes_closer_to_one(small):
    assert max(mapping.exactness_residuals(mapping.exact_machine()).values()) < 1e-10
    assert list(mapping.distance(mapping.exact_machine()).values()) == pytest.approx([0, 0], abs=1e-12)
    history = small.tables["mapping"]
    assert (history.iloc[-1, 1:] < history.iloc[0, 1:] / 10).all()
    assert small.tables["chain"].coupling[0] == pytest.approx(math.log(math.cosh(2)) / 2, abs=1e-10)


def test_the_pseudo_likelihood_is_that_of_the_enumerated_marginal():
    machine, spins = random_machine(np.random.default_rng(0), 9, 4), enumeration.states(9)
    machine = machine._replace(weights=3 * machine.weights)
    marginal = enumeration.joint(machine).sum(axis=1)
    exact = np.mean(
        [np.log(marginal / (marginal + marginal[np.arange(512) ^ 1 << i])) for i in range(9)], axis=0
    )
    layer = Layer("any", (9, 4), Rows(None, bits.pack_rows(spins)), Context({"rbm": REFERENCE}, 0, 1, False))
    value, error = mean_of(layer.pseudo_likelihood(machine, 400) - exact)
    assert abs(value) < 4 * error < 0.01


def test_held_out_rows_are_a_tenth_and_never_trained_on():
    training, held_out = hold_out(np.arange(1200)[:, None])
    assert (len(held_out), len(np.union1d(training, held_out)), len(training)) == (120, 1200, 1080)


@given(st.integers(0, 11), st.integers(0, 11))
def test_perfect_blocks_score_perfectly_wherever_they_start(down, right):
    fields = np.roll(np.kron(np.eye(16).reshape(16, 4, 4), np.ones((3, 3))), (down, right), (1, 2))
    fields[::2] *= -1
    spins = np.random.default_rng(0).choice([-1, 1], (20, 12, 12))
    hidden = np.sign(np.einsum("urc,src->su", fields, spins))
    assert geometry.localities(fields) == pytest.approx(1)
    assert geometry.radii(fields) == pytest.approx(1)
    assert (geometry.coverage(fields), geometry.spacing(fields)) == pytest.approx((1, 1))
    assert geometry.majority_agreement(fields, spins, hidden) == pytest.approx(1)
    assert geometry.coverage(fields[:8]) == pytest.approx(0.5)
    assert geometry.localities(np.ones((1, 12, 12))) == pytest.approx(25 / 144)


def test_a_rate_that_wrecks_the_machine_is_no_pass():
    assert (
        latticebench.run("rbm-rg", **SMALL | {"rate": 10, "layers": 30, "epochs": 1}).status == "inconclusive"
    )


def test_pooled_temperatures_keep_small_errors_and_hide_no_divergence():
    options = SMALL | {"temperature": "1.5,3.5", "layers": 36, "epochs": 2, "no_control": True}
    assert latticebench.run("rbm-rg", **options).tables["layers"].pseudo_likelihood_err[0] < 0.01
    assert latticebench.run("rbm-rg", rate=2, **options).status == "inconclusive"


def test_an_antiferromagnet_is_scored_by_its_staggered_majority():
    result = latticebench.run("rbm-rg", coupling=-1, layers=36, no_control=True, **SMALL)
    assert result.tables["layers"].majority_agreement[0] > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "8,12"}, "one size"),
        ({"samples": 5}, "20 samples"),
        ({"size": 512}, "at most"),
        ({"layers": "10,0"}, "layers"),
        ({"data": np.random.default_rng(0).random((30, 4, 4))}, "should be spins"),
    ],
)
def test_bad_requests_are_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        latticebench.run("rbm-rg", **options)
