"""Samplers and strategies that several test modules share."""

import numpy as np
from hypothesis import strategies as st

from latticebench.ising.contract import ALGORITHMS, Batch, Point, Update
from latticebench.ising.layout import Layout
from tests.points import ising


def local_sampler(accept):
    """A plain sampler with its own generator, which flips a spin with chance accept(energy change / T)."""

    def advance(spins, model, algorithm, steps, seed):
        generator = np.random.default_rng(seed)
        colours = [np.r_[np.arange(side - 1) % 2, 1 + side % 2] for side in spins.shape[1:]]
        modulus = 3 if model.rows % 2 or model.columns % 2 else 2
        colour = np.add.outer(*colours) % modulus
        for _ in range(steps):
            for active in range(modulus):
                field = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (1, 2))
                flip = generator.random(spins.shape) < accept(2 * model.reduced_coupling * spins * field)
                spins[flip & (colour == active)] *= -1
        return spins

    return advance


heat_bath = local_sampler(lambda change: 1 / (1 + np.exp(change)))


@st.composite
def layouts(draw):
    """Any valid layout, and not only those that the core would choose."""
    rows, columns = (
        draw(st.integers(3, 70)),
        draw(st.sampled_from([3, 4, 5, 15, 16, 17, 31, 32, 33, 64, 65, 130])),
    )
    strips = draw(st.sampled_from([count for count in (1, 2, 4, 8, 16, 32) if rows >= 2 * count]))
    return Layout(rows, columns, draw(st.integers(1, 1 + 40 // strips)), strips)


@st.composite
def batches(draw):
    layout, points = draw(layouts()), []
    for _ in range(draw(st.integers(1, 3))):
        temperature, coupling = (
            draw(st.sampled_from([0.1, 1.5, 2.3, 4.0, 1e3])),
            draw(st.sampled_from([1, -1, 0])),
        )
        model = ising(layout.rows, layout.columns, temperature, coupling)
        update = Update.named(
            draw(st.sampled_from(ALGORITHMS)), draw(st.integers(1, 3)), draw(st.integers(1, 40))
        )
        points.append(Point(model, model.key(draw(st.integers(0, 2**64))), update))
    return Batch(layout, tuple(points))


steps_done = st.sampled_from([0, 2**32 - 1, 2**50 + 12345])
