"""The biquadratic model: H = -J sum s s on the diagonals + K sum s^2 s^2 on nearest neighbours.

This Hamiltonian is our reading of Hu, Singh and Scalettar, arXiv 1704.00080.
"""

import math
from typing import ClassVar, Self

from pydantic import Field

from latticebench.models.magnet import Magnet
from latticebench.sampling.lattice import DIAGONAL, NEAREST
from latticebench.sampling.sites import Spins
from latticebench.sampling.spin_model import Term
from latticebench.sampling.waves import Wave


class Biquadratic(Magnet):
    name = "biquadratic"
    title = "Biquadratic model"
    scan: ClassVar = {"size": "16,24", "temperature": "0.2:0.6:0.05"}
    site = Spins((-1, 0, 1))
    terms = (
        Term("coupling", DIAGONAL, lambda s, t: -s * t),
        Term("biquadratic", NEAREST, lambda s, t: s * s * t * t),
    )
    phases = ([[1]], [[1, 0], [0, 1]], [[1, 0], [0, -1]])
    waves = (Wave(1 / 2, 1 / 2, squared=True), Wave(1 / 2, 0))
    has_two_sublattices = True

    coupling: float = Field(default=0.1, title="J", description="J, antiferromagnetic if negative.")
    biquadratic: float = Field(default=1.0, title="K", description="K, the cost of occupied neighbours.")

    @property
    def freezing_temperature(self) -> float:
        """Domains freeze where the occupied sites repel, or where the lattice is frustrated."""
        frustrated = self.coupling < 0 and not self.lattice.has_even_sides
        return 1.7 * abs(self.coupling) if self.biquadratic > 0 or frustrated else 0.0

    @property
    def free_energy_gap(self) -> float:
        """The full lattice and the checkerboard have the same energy at K = |J| / 2."""
        strength, temperature = abs(self.coupling), self.temperature
        if not (temperature < 2 * strength and 0.25 * strength < self.biquadratic < strength):
            return math.inf
        thermal = 2 * temperature * math.exp(-2 * strength / temperature)
        return max(0.0, self.sites * (abs(2 * self.biquadratic - strength) - thermal) / temperature - 1)

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        return {
            "identical": [cls(shape=(7, 9), temperature=0.2, coupling=-0.1)],
            "metropolis": [cls(shape=(3, 4), temperature=1, coupling=-0.5, biquadratic=0.4)],
            "tempering": [cls(shape=(3, 3), temperature=0.07)],
        }
