import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from latticebench.sampling.lattice import DIAGONAL, NEAREST, Lattice
from latticebench.sampling.sites import Spins, unpack

sides = st.integers(3, 9)
planes = st.builds(Lattice, st.tuples(sides, sides), st.sampled_from([NEAREST, DIAGONAL, NEAREST + DIAGONAL]))
cubes = st.builds(Lattice, st.tuples(sides, sides, sides), st.just(((0, 0, 1), (0, 1, 0), (1, 0, 0))))


@given(planes | cubes)
def test_a_link_and_its_opposite_lead_to_the_right_sites(lattice):
    places = np.indices(lattice.shape).reshape(len(lattice.shape), -1).T
    forward, back = np.split(lattice.tables.neighbours, 2, axis=1)
    for link, offset in enumerate(lattice.offsets):
        assert np.array_equal(places[forward[:, link]], (places + offset) % lattice.shape)
        assert np.array_equal(back[forward[:, link], link], np.arange(lattice.sites))


@given(planes | cubes)
def test_the_colours_cover_the_lattice_and_no_two_sites_of_one_touch(lattice):
    assert (np.sum(lattice.colours, axis=0) == 1).all()
    assert not any((mask & near).any() for mask in lattice.colours for near in lattice.neighbours(mask))
    by_colour = np.split(lattice.tables.order, lattice.tables.colours[1:-1])
    assert all(
        np.array_equal(s, np.flatnonzero(mask)) for s, mask in zip(by_colour, lattice.colours, strict=True)
    )


@given(st.tuples(sides, sides), st.sampled_from([(-1, 1), (0, 1), (-1, 0), (-1, 0, 1)]))
def test_stored_spins_come_back_without_their_model(shape, values):
    spins = np.random.default_rng(0).choice(np.array(values, np.int8), (5, *shape))
    rows = Spins(values).pack(spins.reshape(5, -1))
    assert rows.shape[1] == Spins(values).row_bytes(spins[0].size)
    assert np.array_equal(unpack(rows, shape), spins)
