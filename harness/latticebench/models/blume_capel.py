"""The Blume-Capel model, H = -J sum s s + D sum s^2, with spins of -1, 0 and +1."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from latticebench.models.magnet import Magnet
from latticebench.sampling.lattice import NEAREST
from latticebench.sampling.model import Slope
from latticebench.sampling.rare_events import REMOTE
from latticebench.sampling.sites import Spins
from latticebench.sampling.spin_model import Term
from latticebench.sampling.waves import Wave


class BlumeCapel(Magnet):
    name = "blume-capel"
    title = "Blume-Capel model"
    scan: ClassVar = {"size": "12,24", "temperature": "1", "crystal_field": "1.62:1.84:0.02"}
    site = Spins((-1, 0, 1))
    terms = (Term("coupling", NEAREST, lambda s, t: -s * t), Term("crystal_field", (), lambda s: s * s))
    phases = ([[1]], [[0]], [[1, -1], [-1, 1]])
    waves = (Wave(1 / 2, 1 / 2),)
    slopes: ClassVar = {"crystal_field": Slope("occupancy")}

    coupling: float = Field(default=1.0, title="J", description="J, antiferromagnetic if negative.")
    crystal_field: float = Field(default=0.0, title="D", description="D, the cost of an occupied site.")

    @property
    def frustrated(self) -> bool:
        return self.coupling < 0 and not self.lattice.has_even_sides

    @property
    def freezing_temperature(self) -> float:
        """The domain wall of a frustrated lattice freezes."""
        return 0.7 * abs(self.coupling) if self.frustrated else 0.0

    @property
    def free_energy_gap(self) -> float:
        """Lone spins and lone vacancies put the first-order line at D = 2|J| - T exp(-2|J|/T).

        Pairs and larger groups widen that shift. The line ends at T = 0.608|J|.
        """
        strength, temperature = abs(self.coupling), self.temperature
        if temperature >= 0.8 * strength:
            return math.inf
        shift = temperature * math.exp(-2 * strength / temperature)
        line = 2 * strength - shift * (1 + 2.3 * math.exp(-strength / temperature))
        distance = abs(self.crystal_field - line) - 0.1 * shift
        wall = 2 * strength * sum(self.shape) if self.frustrated else 0.0
        gap = max(0.0, (self.sites * distance - wall) / temperature - math.log(2))
        return gap if gap < REMOTE or self.crystal_field > 1.8 * strength else math.inf

    def jump_signs(self) -> NDArray[np.int32] | None:
        """Near that line, a jump leads between the vacant phase and the ordered one."""
        if self.free_energy_gap == math.inf:
            return None
        return self.lattice.checkerboard if self.coupling < 0 else np.ones(self.shape, np.int32)

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        return {
            "identical": [
                cls(shape=(3, 5), temperature=0.55, crystal_field=1.95),
                cls(shape=(6, 4), temperature=0.5, coupling=-1, crystal_field=1.98),
            ],
            "hybrid": [
                cls(shape=(3, 3), temperature=1.2, coupling=-1, crystal_field=0.5),
                cls(shape=(3, 3), temperature=0.6, crystal_field=1.95),
            ],
        }
