import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import fsolve

import latticebench
from latticebench import InputError
from latticebench.models.phi4 import GeneralPhi4, gaussian_values
from latticebench.phi4.action import Action
from latticebench.phi4.cases import random_action
from latticebench.phi4.chains import FieldChains
from latticebench.sampling.chains import Settings
from latticebench_numba.phi4 import SAMPLER
from latticebench_tasks.phi4.learn.draws import draw
from latticebench_tasks.phi4.learn.evidence import check_distribution
from latticebench_tasks.phi4.learn.terms import Terms, flatten, unflatten
from tests.emulation.loading import emulated_backend
from tests.points import physical


def run(task="phi4-learn", **options):
    return latticebench.run(task, **{"backend": "numba", "threads": 1} | options)


def verdicts(result):
    return {check.name: check.status for check in result.checks}


@given(st.integers(0, 99), st.integers(3, 7), st.integers(3, 7))
def test_the_terms_are_the_derivatives_of_the_action(seed, rows, columns):
    action, terms = random_action(seed, rows, columns, False), Terms((rows, columns), True)
    fields = np.random.default_rng(seed).normal(size=(6, rows * columns))
    np.testing.assert_allclose(flatten(action) @ terms.of(fields), action(fields), atol=1e-10)
    np.testing.assert_allclose(terms.means(fields, 0), terms.of(fields).mean(axis=1), atol=1e-12)
    assert unflatten(flatten(action), (rows, columns)).digest == action.digest


def test_noise_is_added_to_the_means_exactly():
    terms, generator = Terms((3, 3), True), np.random.default_rng(0)
    field = generator.normal(size=(1, 9))
    blurred = terms.of(field + 0.5 * generator.normal(size=(100_000, 9)))
    assert (np.abs(blurred.mean(axis=1) - terms.means(field, 0.5)) < 4.5 * blurred.std(axis=1) / 316).all()


def test_the_models_means_are_the_gradient_of_log_z():
    action, terms = random_action(0, 3, 4, False, quartic=False), Terms((3, 4), True)
    chains = FieldChains.open([GeneralPhi4.of(action)], Settings(SAMPLER, 128, chains=128))
    means = draw(chains, terms, 1, 40_000, 128).means
    for place in range(4 * 12):
        nudge = 1e-5 * (np.arange(60) == place)
        up, down = (gaussian_values(unflatten(flatten(action) + x, (3, 4)))["log_z"] for x in (nudge, -nudge))
        assert abs(means[:, place].mean() + (up - down) / 2e-5) < 4.5 * means[:, place].std() / 128**0.5


def best_width():
    """Of the well exp(-b (phi^2 - c)^2) in which phi^2 has the data's mean and variance."""
    phi = np.linspace(0, 1, 4001)

    def mean(values, centre, spread):
        return np.average(values, weights=np.exp(-(((phi**2 - centre) / spread) ** 2) / 2))

    wanted = [0.5**2 + 0.05**2, 0.5**4 + 6 * 0.5**2 * 0.05**2 + 3 * 0.05**4]
    well = fsolve(lambda x: np.array([mean(phi**2, *x), mean(phi**4, *x)]) - wanted, [0.25, 0.05])
    return np.sqrt(mean(phi**2, *well) - mean(phi, *well) ** 2)


@pytest.mark.parametrize("symmetric", [False, True])
def test_gaussian_data_give_one_peak_or_both(tmp_path, symmetric):
    result = run(example="gaussian", symmetric=symmetric, out=tmp_path)
    assert result.status == "pass"
    assert len(result.checks) == 2 + symmetric
    sampled = run("phi4-sample", couplings=tmp_path)
    assert sampled.status == "pass"
    values = sampled.ensemble.configurations()
    assert np.mean(values > 0) == pytest.approx(0.5 * symmetric, abs=0.02)
    for peak in [values[values < 0], -values[values > 0]][: 1 + symmetric]:
        assert peak.mean() == pytest.approx(-0.5, rel=0.02)
        assert peak.std() == pytest.approx(best_width() if symmetric else 0.05, rel=0.02)


@pytest.mark.parametrize(
    ("mean", "width", "linear"), [(-0.515, 0.05, True), (-0.5, 0.052, True), (-0.5, 0.05, False)]
)
def test_a_wrong_or_missing_peak_fails(mean, width, linear):
    generator = np.random.default_rng(0)
    data, model = generator.normal(-0.5, 0.05, (9999, 16)), generator.normal(mean, width, (32, 200, 16))
    assert list(check_distribution(data, 0, model, linear))[-1].status == "fail"


def test_a_known_action_is_recovered_within_honest_errors():
    pulls = []
    for seed in range(4):
        result = run(example="action", size=4, seed=seed, symmetric=seed == 3)
        assert verdicts(result)["recovery"] == result.status == "pass"
        found, errors, truth = (result.arrays[name] for name in ("couplings", "coupling_errors", "truth"))
        pulls += [((found[name] - truth[name]) / errors[name]).ravel() for name in "wab"]
    assert 0.8 < np.sqrt(np.mean(np.concatenate(pulls) ** 2)) < 1.25


def test_a_rectangular_ensemble_is_learned_and_a_wrong_truth_fails():
    truth = random_action(1, 3, 5, False).arrays()
    data = run("phi4-sample", couplings=truth)
    assert run(data=data, truth=truth).status == "pass"
    assert verdicts(run(data=data, truth=truth | {"w": 1.3 * truth["w"]}))["recovery"] == "fail"
    for task, options in [
        (
            "audit",
            {"model": "phi4", "data": np.random.default_rng(0).normal(size=(500, 3, 3)), "couplings": truth},
        ),
        ("phi4-reweight", {"source": truth}),
    ]:
        with pytest.raises(InputError, match=r"square|3 x 5"):
            run(task, **options)


def test_errors_grow_when_rows_repeat():
    data = run("phi4-sample", size=3, mass_squared=1, samples=2000).ensemble.configurations()
    once, repeated = (run(data=x).arrays["coupling_errors"]["w"].mean() for x in (data, data.repeat(9, 0)))
    assert repeated == pytest.approx(once, rel=0.15)


def test_data_with_heavy_tails_hold_b_at_zero_and_stay_normalisable():
    result = run(data=np.random.default_rng(0).laplace(size=(5000, 3, 3)))
    assert result.status == "pass"
    assert not result.arrays["couplings"]["b"].any()
    Action.from_arrays(result.arrays["couplings"]).require_normalisable()


def test_a_colour_image_emerges_and_its_couplings_can_be_sampled(tmp_path, cli):
    pixels = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert cli("run", "phi4-learn", "--data", "a.png", "--noise", 0.05, "--out", "fit").returncode == 0
    result, image = latticebench.load(tmp_path / "fit"), pixels / 127.5 - 1
    assert verdicts(result)["the image after 50 sweeps"] == "pass"
    assert result.arrays["sweeps"]["sweeps"].tolist() == [0, 1, 10, 50]
    distances = np.sqrt(np.mean((result.arrays["sweeps"]["fields"] - image) ** 2, axis=(1, 2, 3)))
    assert (np.diff(distances) < 0).all()
    assert distances[-1] == pytest.approx(0.05, rel=0.25)
    fields = run("phi4-sample", couplings=tmp_path / "fit", samples=2000).ensemble.configurations()
    np.testing.assert_allclose(fields.mean(axis=0), np.hstack(np.moveaxis(image, 2, 0)), atol=0.01)
    assert fields.std(axis=0).mean() == pytest.approx(0.05, rel=0.02)


def test_the_default_needs_no_data():
    result = run()
    assert result.status == "pass"
    assert set(result.figures()) == {"history", "couplings", "sweeps"}


@pytest.mark.skipif("LATTICEBENCH_TEST_DATA" not in os.environ, reason="the public data are absent")
def test_the_cifar_image():
    assert run(data=Path(os.environ["LATTICEBENCH_TEST_DATA"]) / "cifar10_horse.jpg").status == "pass"


def test_the_reference_backend_learns_too():
    assert run(example="action", size=3, samples=2000, backend="numpy").status == "pass"


def test_the_emulated_cuda_kernel_learns_too(register):
    name = register(None, None, emulated_backend().kernels["phi4-sample"])
    assert run(example="gaussian", size=3, samples=1000, backend=name).status == "pass"


def test_an_unfinished_fit_says_so():
    result = run(example="action", size=3, epochs=2)
    assert verdicts(result)["convergence"] == verdicts(result)["recovery"] == result.status == "inconclusive"
    assert "coupling_errors" not in result.arrays


NORMAL = np.random.default_rng(0).normal(size=(50, 4, 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": 0}, "--noise"),
        ({"data": NORMAL[:1]}, "hardly varies.*--noise"),
        ({"data": np.sign(NORMAL)}, "two values"),
        ({"data": NORMAL[:5]}, "too few"),
        ({"data": NORMAL.repeat(2, 1).repeat(2, 2)}, "copies its neighbour"),
        ({"data": 1e-9 * NORMAL}, "rescale"),
        ({"data": NORMAL, "first": 51}, "--first"),
        ({"data": NORMAL, "example": "image"}, "either"),
        ({"data": NORMAL, "samples": 100}, "--first"),
        ({"data": NORMAL, "truth": physical(5, 1, 1).arrays()}, "shape"),
        ({"truth": random_action(0, 4, 4, True).arrays()}, "diagonal"),
        ({"example": "action", "noise": 0.1}, "--noise changes"),
        ({"size": 512}, "limit"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)
