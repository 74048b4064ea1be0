"""Spin models whose order parameter is the mean spin, which can be enumerated a whole row at a time."""

import math
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.lattice import Shape
from latticebench.sampling.model import Series
from latticebench.sampling.observables import Levels
from latticebench.sampling.spin_model import SpinModel, Term, lattice_sum
from latticebench.statistics.autocorrelation import Floats

MOST_CONFIGURATIONS = 3**16


class Magnet(SpinModel):
    """A spin model whose order parameter is the mean spin. A spin of 0 is a vacancy."""

    def order(self, configurations: NDArray[np.int8]) -> Floats:
        return lattice_sum(configurations) / self.sites

    @property
    def order_has_either_sign(self) -> bool:
        return self.reversible

    @property
    def extra_observables(self) -> tuple[str, ...]:
        return ("occupancy",) if 0 in self.site.values else ()

    def measure_orders(self, spins: NDArray[np.int8]) -> Series:
        series = super().measure_orders(spins)
        if 0 in self.site.values:
            series["occupancy"] = self.order(spins * spins)
        return series

    def levels(self) -> Levels | None:
        if len(self.site.values) ** min(self.sites, 64) > MOST_CONFIGURATIONS:
            return None
        sums, counts = density_of_states(self.terms, self.site.values, self.shape)
        energy = sums[:, :-1] @ [self.coefficient(term) for term in self.terms]
        return self.weigh(energy / self.sites, np.abs(sums[:, -1]) / self.sites, counts)


def row_sums(term: Term, upper: NDArray[np.int64], lower: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sum a term over the sites of a row, given the row below it."""
    if not term.offsets:
        return term.value(upper).sum(axis=-1)
    ends = [np.roll(lower if down else upper, -right, axis=-1) for down, right in term.offsets]
    return np.sum([term.value(upper, end) for end in ends], axis=(0, -1))


@cache
def density_of_states(
    terms: tuple[Term, ...], values: tuple[int, ...], shape: Shape
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """List each possible set of the terms' sums and the total spin, and count its configurations.

    Those sums are the digits of one number. Each pair of a row and the one below it adds to that number.
    """
    height, width = shape
    rows = np.array(list(product(values, repeat=width)))
    upper, lower = np.broadcast_arrays(rows[:, None], rows[None])
    digits = np.array([*(row_sums(term, upper, lower) for term in terms), upper.sum(axis=-1)])
    lowest = digits.min(axis=(1, 2))
    bases = height * (digits.max(axis=(1, 2)) - lowest) + 1
    added = np.ravel_multi_index(tuple(digits - lowest[:, None, None]), bases)
    # Shifting every row along changes nothing, so one first row stands for all its shifts.
    necklaces = np.min([np.roll(rows, shift, 1) @ 3 ** np.arange(width) for shift in range(width)], axis=0)
    _, firsts, copies = np.unique(necklaces, return_index=True, return_counts=True)
    counts = np.zeros(math.prod(bases), np.int64)
    for first, copy_count in zip(firsts, copies, strict=True):
        numbers = added[first]
        for _ in range(height - 2):
            numbers = numbers[..., None] + added
        counts += copy_count * np.bincount((numbers + added[:, first]).ravel(), minlength=len(counts))
    (found,) = counts.nonzero()
    return np.column_stack(np.unravel_index(found, bases)) + height * lowest, counts[found]
