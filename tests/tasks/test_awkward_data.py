"""Data that are few, hot, strongly correlated, or in a shape that misleads."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import latticebench
from latticebench import InputError
from latticebench.data.examples import read_examples
from latticebench.phi4.action import Action
from latticebench_tasks.phi4.learn import ascent, starts
from latticebench_tasks.phi4.learn.terms import Terms


def photographs(count, rows, columns):
    """Smooth, each with a brightness of its own, and far above zero."""
    generator = np.random.default_rng(0)
    smooth = gaussian_filter(generator.normal(size=(count, rows, columns)), (0, 2, 2), mode="wrap")
    brightness = generator.normal(100, 15, (count, 1, 1))
    return 20 * smooth / smooth.std() + brightness + generator.normal(0, 3, smooth.shape)


def gaussian_moments(action):
    covariance = np.linalg.inv(action.quadratic_form().toarray())
    return -covariance @ action.r.ravel(), covariance.diagonal()


def test_the_linked_start_has_the_datas_means():
    data, terms = photographs(40, 5, 7).reshape(40, -1), Terms((5, 7), True)
    action = starts.linked_action(terms, terms.means(data, 0)).require_normalisable()
    np.testing.assert_allclose(gaussian_moments(action)[0], data.mean(axis=0))


def test_a_fit_that_opens_another_well_keeps_couplings_near_the_data(monkeypatch):
    monkeypatch.setattr(ascent, "MOST_ESCAPES", 2)  # It saves some twenty epochs.
    data = photographs(40, 17, 17)
    result = latticebench.run("phi4-learn", data=data, epochs=40, backend="numba", threads=1)
    verdicts = {check.name: check.status for check in result.checks}
    assert (verdicts["convergence"], verdicts["quartic terms"]) == ("pass", "inconclusive")
    action = Action.from_arrays(result.arrays["couplings"])
    means, variances = gaussian_moments(action)
    assert not action.b.any()
    assert means.mean() == pytest.approx(data.mean(), abs=data.std() / 2)
    assert np.sqrt(variances.mean() + means.var()) == pytest.approx(data.std(), rel=0.3)


@pytest.mark.parametrize("shape", [(64, 64), (30, 36), (30, 40), (64, 64, 1)])
def test_one_grey_picture_is_not_cut_into_small_lattices(shape):
    picture = photographs(1, *shape[:2])
    with pytest.raises(InputError, match=rf"one picture: give it the shape \(1, {shape[0]}, {shape[1]}\)"):
        read_examples([picture.reshape(shape)])
    assert read_examples([picture]).fields.shape == picture.shape


def test_rows_of_lattices_and_a_leading_grey_channel_are_read():
    pictures = photographs(50, 8, 8).astype(np.float32)
    assert (read_examples([pictures.reshape(50, 64)]).fields == pictures).all()
    assert (read_examples([pictures[:, None, :5]]).fields == pictures[:, :5]).all()


@pytest.mark.parametrize(("samples", "components"), [(8, 10), (150, 60)])
def test_a_pattern_lost_in_noise_is_not_a_failure(samples, components):
    spins = np.random.default_rng(0).choice([-1, 1], (samples, 9, 9))
    result = latticebench.run("pca", data=spins, model="triangular", components=components, backend="numpy")
    verdicts = {check.name: check.status for check in result.checks}
    assert verdicts["three-sublattice components, 9x9"] == "inconclusive"
