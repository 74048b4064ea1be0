import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import kstest, multivariate_normal
from sklearn.decomposition import FactorAnalysis

import latticebench
from latticebench import InputError
from latticebench_tasks.phi4.net import oracles
from latticebench_tasks.phi4.net.experiment import check_features
from latticebench_tasks.phi4.net.network import Layer, Network
from latticebench_tasks.shared.pictures import faces


def run(**options):
    return latticebench.run("phi4-net", **{"backend": "numpy", "threads": 1} | options)


def verdicts(result):
    return {check.name: check.status for check in result.checks}


def small(binary):
    generator = np.random.default_rng(0)
    visible = generator.uniform([-1, 0.5, 0], [1, 2, 0], (3, 3)).T
    hidden = generator.uniform([-0.5, 0.5, 0], [0.5, 1, 0], (2, 3)).T * [[1], [not binary], [0]]
    return Network(generator.uniform(-0.7, 0.7, (3, 2)), Layer(visible), Layer(hidden, binary))


@given(st.floats(-20, 20), st.floats(-2, 5), st.floats(0.2, 3))
def test_a_unit_is_drawn_from_its_density_with_one_well_or_two(field, a, b):
    layer, x = Layer(np.array([[0.3], [a], [b]], np.float32)), np.linspace(-8, 8, 16001)
    density = np.exp((field - 0.3) * x - a * x**2 - b * x**4)
    drawn = layer.sample(np.full((4000, 1), field, np.float32), np.random.default_rng(0)).ravel()
    assert kstest(drawn, lambda at: np.interp(at, x, density.cumsum() / density.sum())).pvalue > 1e-5
    assert layer.mean(np.array([[field]])).item() == pytest.approx(density @ x / density.sum(), abs=0.02)


def test_the_gaussian_closed_form_is_the_inverse_of_the_whole_action():
    w, (r, a, _), (s, m, _) = (network := small(False)).parts()
    covariance = np.linalg.inv(np.block([[np.diag(2 * a), -w], [-w.T, np.diag(2 * m)]]))
    means, moments = oracles.closed_form(network)
    np.testing.assert_allclose(means, -covariance @ np.append(r, s))
    np.testing.assert_allclose(moments - np.outer(means, means), covariance)


def test_the_bernoulli_closed_form_is_the_sum_over_a_grid():
    w, (r, a, _), (s, _, _) = (network := small(True)).parts()
    axes = [np.linspace(-7, 7, 41)] * 3 + [[-1, 1]] * 2
    states = np.stack(np.meshgrid(*axes), -1).reshape(-1, 5)
    phi, h = states[:, :3], states[:, 3:]
    chances = np.exp(np.sum(phi @ w * h, axis=1) - phi @ r - phi**2 @ a - h @ s)
    means, moments = oracles.closed_form(network)
    np.testing.assert_allclose(means, chances @ states / chances.sum(), atol=1e-6)
    np.testing.assert_allclose(moments, states.T * chances @ states / chances.sum(), atol=1e-6)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("factor", [1, 1.1])
def test_the_checks_pass_a_right_sampler_and_fail_a_wrong_one(binary, factor, monkeypatch):
    sample, network, generator = Layer.sample, small(binary), np.random.default_rng(0)
    monkeypatch.setattr(Layer, "sample", lambda layer, field, g: sample(layer, factor * field, g))
    assert (oracles.check_closed_form(network, generator, 1e-3).status == "pass") == (factor == 1)


def test_the_identities_fail_a_sampler_that_never_rejects(monkeypatch):
    monkeypatch.setattr("latticebench_tasks.phi4.net.network.excess", lambda x, *_: 0 * x)
    layer, generator = Layer(np.outer([0, 0.2, 1], np.ones(30))), np.random.default_rng(0)
    checks = oracles.check_layers(Network(np.eye(30), layer, layer), np.ones((1, 30)), generator, 1e-3)
    assert [check.status for check in checks] == ["fail", "fail"]


def test_gaussian_units_learn_what_factor_analysis_does():
    generator = np.random.default_rng(0)
    data = generator.normal(size=(4000, 2)) @ generator.normal(size=(2, 16))
    data += generator.uniform(0.5, 1.5, 16) * generator.normal(size=data.shape)
    weights = run(data=data.reshape(-1, 4, 4), hidden=2, units="gaussian-gaussian", noise=0.1).arrays[
        "weights"
    ]
    w, phi = weights["w"].astype(float), (data - weights["offset"].ravel()) / weights["scale"]
    covariance = np.linalg.inv(np.diag(2 * weights["a"]) - w / (2 * weights["m"]) @ w.T)
    mean = -covariance @ (weights["r"] + w @ (weights["s"] / (2 * weights["m"])))
    best, none = (
        FactorAnalysis(2).fit(phi).score(phi),
        multivariate_normal(0 * mean, phi.var(0)).logpdf(phi).mean(),
    )
    assert multivariate_normal(mean, covariance).logpdf(phi).mean() > best - 0.05 * (best - none)


@pytest.mark.parametrize("units", ["phi4", "gaussian-gaussian", "gaussian-bernoulli"])
def test_generated_faces(units):
    result = run(units=units, size=20, first=60, hidden=8)
    assert set(verdicts(result).values()) == {"pass"}
    assert ("Gibbs sampling against the closed form" in verdicts(result)) == (units != "phi4")
    assert result.metrics["unseen_reconstruction_error"].value < 0.8
    weights = result.arrays["weights"]
    assert weights["w"].shape == (400, 8)
    assert weights["b"].all() == weights["n"].all() == weights["b"].any() == (units == "phi4")
    assert weights["m"].any() == (units != "gaussian-bernoulli")


def test_noise_is_not_taken_for_features():
    generator = np.random.default_rng(0)
    assert check_features(generator.normal(size=(400, 8)), generator.normal(size=(60, 400))).status == "fail"


@pytest.mark.skipif("LATTICEBENCH_TEST_DATA" not in os.environ, reason="the public data are absent")
def test_the_first_forty_olivetti_faces():
    result = run(data=Path(os.environ["LATTICEBENCH_TEST_DATA"]) / "olivettifaces.mat", first=40)
    assert set(verdicts(result).values()) == {"pass"}
    assert result.metrics["reconstruction_error"].value < 0.2
    assert result.metrics["unseen_reconstruction_error"].value < 0.6
    mean = result.arrays["weights"]["offset"]
    assert np.abs(mean - mean[:, ::-1]).mean() < np.abs(mean - mean[::-1]).mean()  # Upright.


def test_a_folder_of_colour_images_and_a_change_to_it(tmp_path, cli):
    (tmp_path / "faces").mkdir()
    for number, face in enumerate(faces(13, 12, np.random.default_rng(0))[:, :, 1:]):
        Image.fromarray(((face + 1) * [127, 100, 60]).astype(np.uint8)).save(tmp_path / f"faces/{number}.png")
    command = "run", "phi4-net", "--data", "faces", "--hidden", 3, "--out", "out", "--threads", 1
    done = cli(*command)
    assert done.returncode == 0
    assert "13 colour images of 12 x 11" in done.stdout
    assert latticebench.load(tmp_path / "out").arrays["pictures"]["features"].shape == (3, 12, 11, 3)
    (tmp_path / "faces/0.png").unlink()
    assert cli(*command).returncode == 2


def test_backends_agree_and_an_unfinished_fit_says_so():
    one, other = (run(size=8, epochs=2, backend=backend) for backend in ("numpy", "numba"))
    assert (one.arrays["weights"]["w"] == other.arrays["weights"]["w"]).all()
    assert verdicts(one)["convergence"] == one.status == "inconclusive"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": np.ones((5, 4, 4))}, "differ"),
        ({"first": 1}, "differ"),
        ({"noise": 99}, "--noise should be"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)
