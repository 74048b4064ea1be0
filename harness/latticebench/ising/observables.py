"""The five observables, per site, as functions of the unlike bonds U and the up spins."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.model import Ising
from latticebench.statistics.autocorrelation import Floats, Split
from latticebench.statistics.metric import Metric

NAMES = ("energy", "abs_magnetization", "specific_heat", "susceptibility", "binder")


def heat_factor(model: Ising) -> float:
    """The specific heat, over the variance of U."""
    return 4 * model.reduced_coupling**2 / model.sites


@dataclass(frozen=True)
class Expansion:
    """The moments of a distribution, about which each observable is a plain mean to first order."""

    model: Ising
    unlike: float
    absolute: float = math.nan
    second: float = math.nan
    fourth: float = math.nan

    @classmethod
    def of(
        cls, model: Ising, unlike: NDArray[Any], up: NDArray[Any], average: Callable[[NDArray[Any]], float]
    ) -> "Expansion":
        power = np.abs(model.magnetization(up))
        moments = [average(power)]
        for _ in range(2):
            power *= power
            moments.append(average(power))
        return cls(model, average(unlike), *moments)

    def terms(self, unlike: NDArray[Any], up: NDArray[Any] | None) -> Iterator[tuple[str, Floats]]:
        """For each observable, the quantity whose mean it is. Without `up`, only the thermal ones."""
        model = self.model
        yield "energy", model.energy(unlike)
        yield "specific_heat", heat_factor(model) * (unlike - self.unlike) ** 2
        if up is not None:
            absolute = np.abs(model.magnetization(up))
            yield "abs_magnetization", absolute
            yield "susceptibility", model.sites / model.temperature * (absolute - self.absolute) ** 2
            if self.second > 1e-100:  # The Binder cumulant has no value where m is always zero.
                ratio, squares = self.fourth / self.second**2, absolute**2 / self.second
                yield "binder", 1 - (squares * (squares - 2 * ratio) + 2 * ratio) / 3


def smallest_event(model: Ising, name: str) -> float:
    """How far one overturned spin in a ground state moves the term of an observable."""
    step = 2 / model.sites
    return {
        "energy": 4 * abs(model.coupling) * step,
        "specific_heat": 16 * heat_factor(model),
        "abs_magnetization": step,
        "susceptibility": 2 * step / model.temperature,
        "binder": 4 * step**2 / 3,
    }[name]


@dataclass(frozen=True)
class Estimates:
    values: dict[str, Metric]
    tau: float
    """Of the slower of the energy and |m|, in samples."""
    window: int


def estimate(model: Ising, split: Split, unlike: NDArray[Any], up: NDArray[Any]) -> Estimates:
    tau, window = split.slowest([unlike, np.abs(model.magnetization(up))])
    # Frozen chains have no scatter. Their error is the shift that one excitation would make, or less
    # where even one is unlikely. The cheapest costs 4|J|.
    excitations = split.samples * model.sites * math.exp(-4 * abs(model.reduced_coupling))
    unseen = min(max(math.sqrt(excitations), 1e-3), 1) / split.samples
    values = dict.fromkeys(NAMES, Metric(math.nan, math.nan))
    expansion = Expansion.of(model, unlike, up, lambda term: float(split.rows(term).mean()))
    for name, term in expansion.terms(unlike, up):
        mean = split.mean(term, window)
        values[name] = Metric(mean.value, mean.error or unseen * smallest_event(model, name))
    return Estimates(values, tau, window)


def powers(model: Ising, unlike: NDArray[Any], up: NDArray[Any]) -> list[Floats]:
    """1, U, U^2, |m|, m^2 and m^4, whose weighted sums give every observable."""
    absolute, bonds = np.abs(model.magnetization(up)), np.asarray(unlike, np.float64)
    return [np.ones(bonds.shape), bonds, bonds**2, absolute, square := absolute**2, square**2]


def from_sums(model: Ising, sums: Floats, origin: float, temperature: Floats | float) -> dict[str, Floats]:
    """`sums` are those of `powers`, along the first axis, with U counted from `origin`."""
    with np.errstate(invalid="ignore", divide="ignore"):
        unlike, unlike_squared, absolute, second, fourth = sums[1:] / sums[0]
        return {
            "energy": model.energy(unlike + origin),
            "abs_magnetization": absolute,
            "specific_heat": (2 * model.coupling / temperature) ** 2
            * (unlike_squared - unlike**2)
            / model.sites,
            "susceptibility": model.sites * (second - absolute**2) / temperature,
            "binder": 1 - fourth / (3 * second**2),
        }
