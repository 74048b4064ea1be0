"""Measure how much receptive fields[unit, row, column] look like block spins. The measures are ours."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter
from scipy.spatial import KDTree

from latticebench.ising.model import count_unlike
from latticebench.rbm.stack import RbmStack
from latticebench.statistics.autocorrelation import Floats

WINDOW = 5


def pictures(stack: RbmStack) -> list[Floats]:
    """Return each layer's receptive fields, laid out on the lattice."""
    size = math.isqrt(stack.units[0])
    return [fields.T.reshape(-1, size, size).astype(np.float64) for fields in stack.receptive_fields()]


def ground_state(spins: NDArray[np.int8]) -> NDArray[np.int8]:
    """Return the pattern that majorities refer to: all +1, or a checkerboard if most neighbours differ."""
    shape = spins.shape[1:]
    if count_unlike(spins).mean() > spins[0].size:  # That is half of the links.
        return (1 - 2 * (np.indices(shape).sum(axis=0) % 2)).astype(np.int8)
    return np.ones(shape, np.int8)


def orientations(fields: Floats) -> NDArray[np.int64]:
    """Return -1 for a unit with mostly negative weights, which reads its block reversed, and otherwise 1."""
    return np.where(fields.sum(axis=(1, 2)) < 0, -1, 1)


def shares(fields: Floats) -> Floats:
    """Return each site's share of a unit's squared weight."""
    squares = np.square(fields) + 1e-300
    return squares / squares.sum(axis=(1, 2), keepdims=True)


def localities(fields: Floats) -> Floats:
    """Return the largest share of each unit's squared weight that one periodic window holds."""
    side = min(WINDOW, fields.shape[1])
    return side**2 * uniform_filter(shares(fields), (1, side, side), mode="wrap").max(axis=(1, 2))


def centres(fields: Floats) -> Floats:
    """Return each unit's mean row and column. It is a circular mean, so an even background has no pull."""
    size = fields.shape[1]
    weights = shares(fields)
    turns = np.exp(2j * np.pi * np.arange(size) / size)
    angles = np.angle([weights.sum(axis=2) @ turns, weights.sum(axis=1) @ turns]).T
    return (angles * size / (2 * np.pi) + size) % size


def radii(fields: Floats) -> Floats:
    """Return the least distance from each unit's centre that takes in half of its squared weight."""
    size = fields.shape[1]
    down, across = (np.arange(size) - centres(fields).T[..., None] + size / 2) % size - size / 2
    distances = np.sqrt(down[:, :, None] ** 2 + across[:, None] ** 2).reshape(len(fields), -1)
    order = distances.argsort(axis=1)
    inside = np.take_along_axis(shares(fields).reshape(distances.shape), order, axis=1).cumsum(axis=1)
    return np.take_along_axis(distances, order, axis=1)[np.arange(len(fields)), (inside < 0.5).sum(axis=1)]


def coverage(fields: Floats) -> float:
    """Return 1 if all units together weigh every site alike, and 1/2 if they cover only half of the sites."""
    total = shares(fields).sum(axis=0)
    return float(total.mean() ** 2 / (total**2).mean())


def spacing(fields: Floats) -> float:
    """Return the mean distance to the nearest other centre: 1 for a square grid, 1/2 for random places."""
    units, size, _ = fields.shape
    if units == 1:
        return math.nan
    places = centres(fields)
    nearest = KDTree(places, boxsize=size).query(places, k=2)[0][:, 1]
    return float(nearest.mean() * math.sqrt(units) / size)


def majority_agreement(fields: Floats, spins: NDArray[np.int8], hidden: NDArray[np.int8]) -> Floats:
    """Return each sample's share of units that side with the majority of their block; 1/2 is chance.

    A block is the square round a unit's centre that has its share of the lattice. Ties are left out.
    """
    units, size, _ = fields.shape
    side = max(1, round(size / math.sqrt(units)))
    corners = np.rint(centres(fields).T - (side - 1) / 2).astype(int)
    rows, columns = (corners[..., None] + np.arange(side)) % size
    majority = np.sign(spins[:, rows[:, :, None], columns[:, None]].sum(axis=(2, 3)))
    votes = majority * hidden * orientations(fields)
    return 0.5 + votes.sum(axis=1) / (2 * np.maximum(np.abs(votes).sum(axis=1), 1))
