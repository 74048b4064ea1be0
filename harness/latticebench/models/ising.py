"""The Ising model on the square lattice, H = -J sum s s.

Kaufman's solution is imported where it is used, so that a command can list this model's options without it.
"""

import math
from typing import ClassVar

from latticebench.errors import UnsupportedError
from latticebench.ising.model import CRITICAL_TEMPERATURE, SquareIsing
from latticebench.models.magnet import Magnet
from latticebench.sampling.lattice import spelled
from latticebench.sampling.observables import Levels

MOST_ENUMERATED = 25  # Sites.


class Ising(SquareIsing, Magnet):
    name = "ising"
    title = "Ising model"
    scan: ClassVar = {"size": "16,32", "temperature": "1.8:3.0:0.1"}

    def __str__(self) -> str:
        return " ".join([spelled(self.shape), *self.spelled_parameters()])

    @property
    def critical_temperature(self) -> float:
        return CRITICAL_TEMPERATURE * abs(self.coupling)

    @property
    def binder_correction(self) -> float | None:
        """The magnetisation is an order parameter only for the ferromagnet."""
        return 1.75 if self.coupling > 0 else None

    def infinite_lattice_values(self) -> dict[str, float]:
        """C. N. Yang, Phys. Rev. 85, 808 (1952)."""
        if self.coupling <= 0 or self.temperature > self.critical_temperature:
            return {}
        sinh = math.sinh(2 * min(self.reduced_coupling, 10))
        return {"abs_magnetization": max(1 - sinh**-4, 0) ** 0.125}

    def levels(self) -> Levels | None:
        from latticebench.models import kaufman

        if self.sites <= MOST_ENUMERATED:
            return Magnet.levels(self)
        if not kaufman.solvable(self):
            raise UnsupportedError(
                "Kaufman's solution needs too much precision on a frustrated lattice this large and cold"
            )
        unlike, probabilities = kaufman.distribution(self)
        energy = self.energy_per_site(unlike)
        return Levels("Kaufman's solution", self.sites, self.temperature, energy, None, probabilities)

    def exact_values(self) -> dict[str, float]:
        """On a large lattice, two moments cost far less than the whole distribution."""
        from latticebench.models import kaufman

        if self.sites <= MOST_ENUMERATED or not kaufman.solvable(self):
            return super().exact_values()
        mean, variance = kaufman.moments(self)
        specific_heat = 4 * self.reduced_coupling**2 / self.sites * variance
        return {"energy": float(self.energy_per_site(mean)), "specific_heat": specific_heat}

    def log_partition_function(self) -> float | None:
        from latticebench.models import kaufman

        return kaufman.log_partition_function(self) if kaufman.solvable(self) else None
