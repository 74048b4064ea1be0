import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latticebench
from latticebench import InputError
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.sampling import bits
from latticebench_numpy.matrix import ALGEBRA
from latticebench_tasks.autoencoder.network import Network, ScaledSpins
from tests.emulation.loading import emulated_backend


def run(task="autoencoder", **options):
    return latticebench.run(task, **{"backend": "numba", "threads": 1} | options)


def verdict(result, name):
    return next(check for check in result.checks if check.name.startswith(name))


@pytest.fixture(scope="module")
def scan():
    return run("sample", size=[8, 12], temperature="2.0:3.2:0.05", samples=400).ensemble


def random_case(seed, side, latent):
    generator = np.random.default_rng(seed)
    values = generator.choice([-1, 1], (13, side, side)).astype(np.int8)
    network = Network.random(side**2, latent, generator)
    network = network.like(generator.normal(0, 0.5, network.flat().size))
    return (
        network,
        ScaledSpins(ALGEBRA.open(bits.pack(values), side**2, 1), 13, side**2),
        values.reshape(13, -1),
    )


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(3, 5), st.integers(1, 2))
def test_the_loss_is_the_squared_error_and_its_gradient_matches_finite_differences(seed, side, latent):
    network, spins, values = random_case(seed, side, latent)
    loss, gradient = network.loss(spins)
    rebuilt = side * network.w4.T @ np.tanh(network.w3 @ network.w2 @ np.tanh(network.w1 @ values.T / side))
    assert loss == pytest.approx(np.mean((rebuilt.T - values) ** 2))
    flat = network.flat()
    for slope, nudge in zip(gradient.flat(), 1e-6 * np.eye(len(flat)), strict=True):
        up, down = (network.like(flat + x).loss(spins)[0] for x in (nudge, -nudge))
        assert slope == pytest.approx((up - down) / 2e-6, abs=1e-7)


def test_aligning_the_latent_units_changes_no_reconstruction():
    network, spins, _ = random_case(0, 4, 2)
    aligned = network.aligned(spins)
    assert aligned.loss(spins)[0] == pytest.approx(network.loss(spins)[0])
    first, second = aligned.encode(spins)
    assert first @ second == pytest.approx(0, abs=1e-12)
    assert first @ first > second @ second


@pytest.mark.parametrize("options", [{"latent": 1}, {"latent": 2}, {"coupling": -1}])
def test_it_tracks_the_magnetisation_and_finds_tc(options):
    result = run(size=[12, 24], temperature="2.1:2.8:0.02", samples=8000, training_samples=2048, **options)
    assert verdict(result, "Tc within 0.05").status == result.status == "pass"
    value, error = result.metrics["critical_temperature"]
    assert abs(value - CRITICAL_TEMPERATURE) < min(0.05, 3.5 * error)
    spins = result.ensemble.configurations(size=24, temperature=2.1)
    signs = options.get("coupling", 1) ** np.indices((24, 24)).sum(axis=0)
    latent = result.arrays["latent"]["latent_24"]
    assert abs(np.corrcoef(latent[:8000, 0], (spins * signs).mean(axis=(1, 2)))[0, 1]) > 0.95
    assert (latent.std(axis=0) > 0.08).all()  # A second unit has found a wave.
    assert set(result.figures()) == {"latent", "training"}


def test_backends_agree(scan, register):
    names = "numba", "numpy", register(None, emulated_backend().kernels["spin-matrix"])
    first, *others = (run(data=scan, size=8, training_samples=200, backend=name) for name in names)
    for other in others:
        np.testing.assert_allclose(other.tables["latent"].order, first.tables["latent"].order, atol=0.005)


def test_temperatures_play_no_part_in_training_and_one_well_is_enough(scan, tmp_path, cli):
    spins = np.concatenate([scan.configurations(size=8, temperature=t) for t in (2, 2.5, 3)])
    spins[spins.sum(axis=(1, 2)) < 0] *= -1
    np.save(tmp_path / "spins.npy", spins)
    done = cli("run", "autoencoder", "--data", "spins.npy", "--out", "out", "--backend", "numba")
    assert done.returncode == 0
    assert "No extrapolated Tc: a single size" in done.stdout
    labelled = run(data=spins, temperature=[2, 2.5, 3]).arrays["latent"]["latent_8"]
    np.testing.assert_allclose(
        latticebench.load(tmp_path / "out").arrays["latent"]["latent_8"], labelled, atol=1e-6
    )
    assert np.corrcoef(labelled[:, 0], spins.mean(axis=(1, 2)))[0, 1] > 0.99


@pytest.mark.parametrize(
    ("options", "reason"), [({"temperature": "2.0:2.3:0.05"}, "edge"), ({"epochs": 5}, "not converged")]
)
def test_it_says_why_there_is_no_tc(scan, options, reason):
    result = run(data=scan, training_samples=500, **options)
    assert result.status == "inconclusive"
    assert not result.metrics
    assert reason in result.notes[0]


def test_data_without_order_are_inconclusive_and_another_pattern_fails():
    generator = np.random.default_rng(0)
    noise = generator.choice([-1, 1], (500, 6, 6))
    assert verdict(run(data=noise), "the latent").status == "inconclusive"
    pattern = np.where(np.arange(36).reshape(6, 6) < 27, 1, -1)
    mixed = np.concatenate([np.tile(pattern, (300, 1, 1)), np.ones((100, 6, 6))])
    assert verdict(run(data=mixed), "the latent").status == "fail"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latent": 3}, "latent"),
        ({"model": "xy"}, "ising"),
        ({"data": np.random.default_rng(0).normal(size=(9, 4, 4))}, "Ising spins"),
        ({"data": np.ones((1, 4, 4))}, "two samples"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)
