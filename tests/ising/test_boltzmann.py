"""The exact draws, from which the conformance cases start."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from latticebench.ising import boltzmann
from latticebench.ising.model import count_unlike
from latticebench.models import kaufman
from tests.points import ising


def fit(model, spins):
    """The p-value of the counts of whole configurations, with the rare ones pooled."""
    places = 1 << np.arange(model.sites)
    states = (np.arange(2**model.sites)[:, None] & places > 0).reshape(-1, model.rows, model.columns)
    expected = np.exp(-2 * model.reduced_coupling * count_unlike(states))
    expected *= len(spins) / expected.sum()
    observed = np.bincount((spins > 0).reshape(len(spins), -1) @ places, minlength=len(expected))
    common = expected > 10
    common[expected.argmin()] = False
    return chisquare(*(np.append(x[common], x[~common].sum()) for x in (observed, expected))).pvalue


@settings(max_examples=12)
@given(st.integers(3, 4), st.integers(3, 4), st.floats(1.5, 5), st.sampled_from([1, -1]))
def test_the_transfer_matrix_gives_each_configuration_its_weight(rows, columns, temperature, coupling):
    model = ising(rows, columns, temperature, coupling)
    assert fit(model, boltzmann.draw(model, 50_000, 0)) > 1e-4


def test_coupling_from_the_past_gives_each_configuration_its_weight():
    model = ising(4, 4, 3.5)
    assert fit(model, boltzmann.from_the_past(model, 20_000, [0])) > 1e-3


@pytest.mark.parametrize("model", [ising(6, 70, 2.0), ising(10, 9, 2.6, -1), ising(12, 16, 3.2)], ids=str)
def test_larger_draws_have_kaufmans_energy(model):
    mean, variance = kaufman.moments(model)
    assert abs(count_unlike(boltzmann.draw(model, 1000, 0)).mean() - mean) < 3.9 * np.sqrt(variance / 1000)
