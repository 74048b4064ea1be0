"""The one table of observables. Each follows from the energy and |m|, both per site (docs/sample.md)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from latticebench.statistics.autocorrelation import Floats

NAMES = ("energy", "abs_magnetization", "specific_heat", "susceptibility", "binder")


class Moments(NamedTuple):
    """The means from which every observable follows. Each may be a number or an array."""

    sites: int
    temperature: Any
    energy: Any
    energy_variance: Any
    absolute: Any = math.nan
    """The mean of |m|."""
    second: Any = math.nan
    """The mean of m^2."""
    fourth: Any = math.nan
    """The mean of m^4."""

    @classmethod
    def of(
        cls,
        sites: int,
        temperature: float,
        energy: Floats,
        absolute: Floats | None,
        average: Callable[[Floats], Any],
    ) -> Self:
        """Take the moments of some values of the energy and, if it is known, of |m|."""
        mean = average(energy)
        variance = average(np.square(energy - mean))
        if absolute is None:
            return cls(sites, temperature, mean, variance)
        squares = absolute * absolute
        magnetic = average(absolute), average(squares), average(squares * squares)
        return cls(sites, temperature, mean, variance, *magnetic)

    def observables(self) -> dict[str, Any]:
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "energy": self.energy,
                "abs_magnetization": self.absolute,
                "specific_heat": self.sites * self.energy_variance / self.temperature**2,
                "susceptibility": self.sites * (self.second - self.absolute**2) / self.temperature,
                "binder": 1 - np.divide(self.fourth, 3 * self.second**2),
            }

    def terms(self, energy: Floats, absolute: Floats | None) -> Iterator[tuple[str, Floats]]:
        """Yield, for each observable, the quantity whose mean it is, to first order about these moments."""
        yield "energy", energy
        yield "specific_heat", self.sites / self.temperature**2 * np.square(energy - self.energy)
        if absolute is None or math.isnan(self.absolute):
            return
        yield "abs_magnetization", absolute
        yield "susceptibility", self.sites / self.temperature * np.square(absolute - self.absolute)
        if self.second > 1e-100:  # The Binder cumulant has no value where m is always zero.
            ratio = self.fourth / self.second**2
            squares = absolute * absolute / self.second
            yield "binder", 1 - (squares * (squares - 2 * ratio) + 2 * ratio) / 3

    def shifts(self, samples: Any, energy_change: Any, absolute: Any) -> dict[str, Any]:
        """Return how far each observable would move if one sample with this energy and |m| were added."""
        share = 1 / (samples + 1)
        before = self._replace(energy=0.0, energy_variance=0.0)
        after = self._replace(
            energy=share * energy_change,
            energy_variance=share * energy_change**2,
            absolute=self.absolute + share * (absolute - self.absolute),
            second=self.second + share * (absolute**2 - self.second),
            fourth=self.fourth + share * (absolute**4 - self.fourth),
        )
        old, new = before.observables(), after.observables()
        return {name: np.abs(new[name] - old[name]) for name in NAMES}


@dataclass(frozen=True)
class Levels:
    """The exact distribution of the energy per site, jointly with that of |m| if that is known too."""

    source: str
    sites: int
    temperature: float
    energy: Floats
    absolute: Floats | None
    probabilities: Floats

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.sites, self.temperature, self.energy, self.absolute, self.probabilities.dot)

    @cached_property
    def terms(self) -> dict[str, Floats]:
        """For each observable that is known, the value of its term at each level."""
        return dict(self.moments.terms(self.energy, self.absolute))

    @cached_property
    def values(self) -> dict[str, float]:
        return {name: float(self.probabilities @ term) for name, term in self.terms.items()}
