from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticebench.analysis.sample_options import MOST_CHAINS
from latticebench.ising.contract import Point, Update
from latticebench.ising.layout import Layout
from latticebench.ising.model import count_unlike
from latticebench.ising.start import default_start
from latticebench.models.ising import Ising
from latticebench.sampling import bits
from tests.points import ising
from tests.samplers import layouts


@given(layouts())
def test_packing_loses_nothing(layout):
    spins = np.random.default_rng(0).choice(np.int8([-1, 1]), (layout.chains, layout.rows, layout.columns))
    assert np.array_equal(layout.unpack(layout.pack(spins)), spins)
    packed, odd = bits.pack(spins), np.arange(layout.chains) % 2 == 1
    bits.negate(packed, layout.sites, odd)
    assert np.array_equal(packed, bits.pack(np.where(odd[:, None, None], -spins, spins)))


@given(layouts())
def test_a_sweep_visits_each_site_once_and_no_two_neighbours_together(layout):
    row, column = layout.locate_rows()[1][:, None], np.arange(layout.columns)
    masks = np.array(
        [
            (top <= row)
            & (row < bottom)
            & (left <= column)
            & (column < right)
            & ((row + column) % 2 == colour)
            for top, bottom, left, right, colour in layout.phases()
        ]
    )
    assert (masks.sum(axis=0) == 1).all()
    assert not any((masks & np.roll(masks, 1, axis)).any() for axis in (1, 2))


@given(st.integers(3, Ising.longest_side) | st.just(Ising.longest_side), st.integers(1, MOST_CHAINS))
def test_addresses_fit_their_fields_within_the_limits(side, chains):
    layout = Layout.choose(side, side, chains)
    assert layout.words <= 2**31
    assert layout.groups < 2**32
    assert side // layout.strips >= 2


@pytest.mark.parametrize(("side", "chains"), [(5, 40), (8, 40), (67, 1), (131, 3)])
@pytest.mark.parametrize("coupling", [1, -1])
def test_cold_chains_start_in_ground_states(side, chains, coupling):
    model, layout = ising(side, side, 1.0, coupling), Layout.choose(side, side, chains)
    spins = layout.unpack(default_start(layout, Point(model, model.key(0), Update.named("metropolis"))))
    ground = 0 if coupling > 0 else 2 * side**2 - 2 * side * (side % 2)
    assert (count_unlike(spins) == ground).all()


def test_a_frustrated_start_reaches_every_ground_state():
    model, layout = ising(3, 3, 0.1, -1), Layout.choose(3, 3, 4000)
    spins = layout.unpack(default_start(layout, Point(model, model.key(0), Update.named("metropolis"))))
    every = np.array(list(product([-1, 1], repeat=9))).reshape(-1, 3, 3)
    assert len(np.unique(spins, axis=0)) == (count_unlike(every) == 12).sum()
