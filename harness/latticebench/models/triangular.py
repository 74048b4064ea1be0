"""The Ising model on the triangular lattice: the square one, with the (1, 1) diagonal as a third bond."""

from typing import ClassVar, Self

from pydantic import Field

from latticebench.models.magnet import Magnet
from latticebench.sampling.lattice import NEAREST
from latticebench.sampling.spin_model import Term
from latticebench.sampling.waves import Wave


class Triangular(Magnet):
    name = "triangular"
    title = "Triangular Ising model"
    scan: ClassVar = {"size": "12,18", "temperature": "0.25:2:0.25"}
    terms = (Term("coupling", (*NEAREST, (1, 1)), lambda s, t: -s * t),)
    phases = ([[1]], [[1, -1]], [[1, 1, -1], [1, -1, 1], [-1, 1, 1]])
    waves = (Wave(1 / 3, 1 / 3), Wave(0, 1 / 2))

    coupling: float = Field(default=-1.0, title="J", description="J, antiferromagnetic if negative.")

    @property
    def clusters_help(self) -> bool:
        return self.coupling > 0

    @property
    def freezing_temperature(self) -> float:
        """Single flips cannot join the ground states of the antiferromagnet."""
        return -0.75 * self.coupling

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        return {
            "identical": [
                cls(shape=(5, 4), temperature=1.5),
                cls(shape=(19, 18), temperature=3.6, coupling=1),
            ],
            "metropolis": [cls(shape=(4, 5), temperature=2)],
            "hybrid": [cls(shape=(3, 4), temperature=3.6, coupling=1)],
            "tempering": [cls(shape=(3, 3), temperature=0.6)],
        }
