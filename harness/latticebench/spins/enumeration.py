"""Exact answers on small lattices: discrete spins by going through every configuration, and XY by duality."""

from dataclasses import replace
from functools import cache, reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import iv, ivp

from latticebench.spins.model import Model
from latticebench.statistics.autocorrelation import Floats

MOST_CONFIGURATIONS = 3**16
CURRENTS = np.arange(-5, 6)


def enumerable(model: Model) -> bool:
    return model.discrete and len(model.description.spins) ** min(model.sites, 64) <= MOST_CONFIGURATIONS


@cache
def density_of_states(model: Model) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each possible row of the terms' sums and then the magnetisation, and how many configurations have it.

    A row of spins and the one below it give a digit of each, so a lattice's number is a sum over its rows.
    """
    rows = np.array(list(product(model.description.spins, repeat=model.columns)))
    own, below = np.broadcast_arrays(rows[:, None], rows[None])
    parts = [
        sum(term.value(own, np.roll(below if down else own, -right, -1)) for down, right in term.offsets)
        if term.offsets
        else term.value(own)
        for term in model.description.terms
    ]
    digits = np.array([*parts, own]).sum(axis=-1)
    lowest = digits.min(axis=(1, 2))
    shape = model.rows * (digits.max(axis=(1, 2)) - lowest) + 1
    step = np.ravel_multi_index(tuple(digits - lowest[:, None, None]), shape)
    # Shifting every row along changes nothing, so one first row stands for all its shifts.
    names = np.min(
        [np.roll(rows, n, 1) @ 3 ** np.arange(model.columns) for n in range(model.columns)], axis=0
    )
    counts = np.zeros(shape.prod(), np.int64)
    for first, copies in zip(*np.unique(names, return_index=True, return_counts=True)[1:], strict=True):
        numbers = reduce(lambda so_far, _: so_far[..., None] + step, range(model.rows - 2), step[first])
        counts += copies * np.bincount((numbers + step[:, first]).ravel(), minlength=len(counts))
    (found,) = counts.nonzero()
    return np.column_stack(np.unravel_index(found, shape)) + model.rows * lowest, counts[found]


def distribution(model: Model) -> tuple[Floats, Floats, Floats]:
    """Each possible pair of energy and |m|, per site, and its probability."""
    sums, counts = density_of_states(replace(model, **dict.fromkeys(model.parameters, 1.0)))  # type: ignore[arg-type]
    energy = sums[:, :-1] @ [getattr(model, term.parameter) for term in model.description.terms]
    weights = counts * np.exp((energy.min() - energy) / model.temperature)
    possible = weights > 1e-200
    return (
        energy[possible] / model.sites,
        np.abs(sums[possible, -1]) / model.sites,
        weights[possible] / weights.sum(),
    )


@cache
def xy_energy(rows: int, strength: float) -> float:
    """The mean of s . s' per site, on three columns, to 1e-6 for |J| / T up to 1.5.

    exp(K cos x) is the sum of I_n(K) exp(i n x). Integrating over the angles leaves a sum over whole currents
    n on the links that are conserved at every site, which a transfer matrix does a row at a time.
    """
    downwards = np.array(list(product(CURRENTS, repeat=3)))
    # A tiny imaginary part carries the derivative along.
    orders = np.arange(-5 * CURRENTS[-1], 5 * CURRENTS[-1] + 1)
    bessel = np.fft.ifftshift(iv(orders, strength) + 1e-20j * ivp(orders, strength))
    partition = 0j
    for flux in CURRENTS:
        currents = downwards[downwards.sum(axis=1) == flux]
        sideways = np.cumsum(currents[:, None] - currents[None], axis=-1)
        transfer = sum(bessel[sideways + circling].prod(axis=-1) for circling in CURRENTS)
        partition += np.trace(np.linalg.matrix_power(transfer * bessel[currents].prod(axis=-1), rows))
    return partition.imag / partition.real * 1e20 / (3 * rows)
