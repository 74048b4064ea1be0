from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticebench.models import kaufman
from latticebench.models.ising import Ising
from latticebench.models.magnet import density_of_states
from latticebench.sampling.observables import NAMES
from tests.points import ising

REFERENCE = Path(__file__).parents[1] / "reference"


def unlike_bonds(shape):
    """The unlike bonds of each class of configurations, and the size of the class."""
    sums, counts = density_of_states(Ising.terms, (-1, 1), shape)
    return sums[:, 0] // 2 + shape[0] * shape[1], counts


@pytest.mark.parametrize("row", list(pd.read_csv(REFERENCE / "kaufman.csv").itertuples()))
def test_energy_and_specific_heat_match_fifty_digit_values(row):
    model = ising(row.size, row.size, row.temperature)
    values, exact = model.exact_values(), model.levels()
    for name, tolerance in ("energy", 1e-10), ("specific_heat", 1e-7):
        assert values[name] == pytest.approx(getattr(row, name), rel=tolerance)
        assert exact.probabilities @ exact.terms[name] == pytest.approx(getattr(row, name), rel=tolerance)


@pytest.mark.parametrize("row", list(pd.read_csv(REFERENCE / "enumerated.csv").itertuples()))
def test_enumeration_matches_independent_values(row):
    values = ising(row.size, row.size, row.temperature, row.coupling).exact_values()
    assert values == pytest.approx({name: getattr(row, name) for name in NAMES}, rel=1e-10)


@given(
    st.sampled_from([(3, 3), (3, 4), (4, 3), (4, 4), (5, 5), (3, 7)]),
    st.floats(-2, 4).map(lambda exponent: 10**exponent),
    st.sampled_from([1, -1, 0, 0.3]),
)
def test_kaufmans_distribution_is_that_of_enumeration(shape, temperature, coupling):
    model = ising(*shape, temperature, coupling)
    unlike, counts = unlike_bonds(shape)
    exponents = -2 * model.reduced_coupling * unlike
    weights = counts * np.exp(exponents - exponents.max())
    weights /= weights.sum()
    levels, probabilities = kaufman.distribution(model)
    expected = np.bincount(unlike, weights, 51)
    assert np.bincount(levels.astype(int), probabilities, 51) == pytest.approx(expected, abs=1e-10)
    mean = weights @ unlike
    assert kaufman.moments(model) == pytest.approx((mean, weights @ (unlike - mean) ** 2), abs=1e-6)


def test_a_large_frustrated_lattice_has_one_wall_when_cold():
    assert ising(65, 65, 0.1, -1).exact_values()["energy"] == pytest.approx(-2 + 4 / 65, abs=1e-12)
    assert ising(2001, 2001, 1, -1).exact_values() == {}


@given(st.floats(0.3, 100), st.sampled_from([1, -1, 2.5]))
def test_thresholds_obey_detailed_balance_to_one_part_in_2_to_the_32(temperature, coupling):
    none, one, more, cut = ising(4, 4, temperature, coupling).thresholds()
    factor = np.exp(-2 * abs(coupling) / temperature)
    assert (none, one, cut) == pytest.approx((more * factor**4, more * factor**2, 2**32 * factor), abs=1)
    assert 2**31 <= more < 2**32 - 1


@given(st.sampled_from([(3, 3), (3, 4), (4, 4), (5, 5)]), st.floats(0.01, 50), st.sampled_from([1, -1, 0]))
def test_the_partition_function_is_that_of_enumeration(shape, temperature, coupling):
    model = ising(*shape, temperature, coupling)
    unlike, counts = unlike_bonds(shape)
    assert counts.sum() == 2**model.sites
    expected = np.logaddexp.reduce(
        -model.energy_per_site(unlike) * model.sites / temperature + np.log(counts)
    )
    assert kaufman.log_partition_function(model) == pytest.approx(expected, rel=1e-11)
