"""The J1-J2 Ising model, as a plugin: H = -J1 sum s s on nearest neighbours - J2 sum s s on the diagonals.

latticebench run sample --plugin j1j2.py --model j1-j2 --j2 -0.3
"""

import numpy as np
from pydantic import Field

import latticebench
from latticebench import SpinModel, Term


class J1J2(SpinModel):
    name = "j1-j2"
    title = "J1-J2 Ising model"
    scan = {"size": "8,16", "temperature": "1.0:2.0:0.1"}

    j1: float = Field(1.0, gt=0, title="J1", description="J1, of nearest neighbours.")
    j2: float = Field(-0.25, title="J2", description="J2, of diagonal neighbours. Below -J1/2, stripes form.")

    terms = (
        Term("j1", ((0, 1), (1, 0)), lambda s, t: -s * t),
        Term("j2", ((1, 1), (1, -1)), lambda s, t: -s * t),
    )
    phases = ([[1]], [[1], [-1]], [[1, -1]])  # Uniform, and stripes along either axis.

    def order(self, spins):
        """Return the magnetisation or, where the ground state is striped, the strength of the stripes."""
        if self.j2 >= -self.j1 / 2:
            return spins.mean(axis=(1, 2))
        row_signs, column_signs = (-1) ** np.indices(self.shape)
        return np.hypot((spins * row_signs).mean(axis=(1, 2)), (spins * column_signs).mean(axis=(1, 2)))


@latticebench.hookimpl
def latticebench_models():
    return [latticebench.Model(J1J2.name, "Ising spins with a diagonal coupling too.", J1J2)]
