"""Where chains begin. They take turns among rival phases, so that chains which cannot mix disagree."""

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling import stream
from latticebench.spins.catalogue import frustrated
from latticebench.spins.contract import Reals, Spins
from latticebench.spins.model import Model

VORTEX_FREE = 0.8  # In T / |J|.


def kinds(model: Model) -> int:
    """Chain c has the start c mod this. The last is random."""
    return len(model.description.phases) + 1 if model.discrete else 3


def noise(model: Model, key: stream.Key, chains: int) -> NDArray[np.uint32]:
    """[chain, site], for the chains that start at random."""
    index = np.arange(chains)[kinds(model) - 1 :: kinds(model), None]
    words = stream.words(key, stream.Purpose.START, 0, np.arange(-(-model.sites // 4)), index)
    return np.moveaxis(words, 0, -1).reshape(len(index), 4 * words.shape[-1])[:, : model.sites]


def discrete_start(model: Model, key: stream.Key, chains: int, rungs: int) -> Spins:
    start, allowed = (
        np.empty((chains, rungs, model.sites), np.int8),
        np.array(model.description.spins, np.int8),
    )
    for number, tile in enumerate(model.description.phases):
        tiled = np.ix_(np.arange(model.rows) % len(tile), np.arange(model.columns) % len(tile[0]))
        start[number :: kinds(model)] = np.array(tile, np.int8)[tiled].ravel()
    start[kinds(model) - 1 :: kinds(model)] = allowed[noise(model, key, chains) % len(allowed)][:, None]
    return start


def xy_start(model: Model, key: stream.Key, chains: int) -> Reals:
    """Ordered, ordered with a whole twist, and random, which a quench fills with vortices.

    A cold antiferromagnet with an odd side starts in its ground states alone, which have half a twist. No
    cluster unwinds the further twists there, and they have no weight.
    """
    row, column = np.divmod(np.arange(model.sites), model.columns)
    turns = np.empty((chains, model.sites), np.float32)
    turns[0::3] = (row + column) % 2 * (model.coupling < 0) / 2
    turns[1::3] = turns[0] + column / model.columns
    turns[2::3] = noise(model, key, chains) / 2**32
    if frustrated(model) and model.temperature < -VORTEX_FREE * model.coupling:
        lean = 1 - 2 * (np.arange(chains)[:, None] % 2)
        turns[:] = row * (model.rows // 2 / model.rows) + lean * column * (model.columns // 2 / model.columns)
    return np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], axis=1)
