"""Single-spin moves of the Ising model. Metropolis et al., J. Chem. Phys. 21, 1087 (1953)."""

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.model import SquareIsing
from latticebench.sampling.stream import Purpose
from latticebench_numpy.philox import Draws


def sweep(spins: NDArray[np.int8], model: SquareIsing, draws: Draws) -> NDArray[np.int8]:
    """Offer every spin one flip, a set of non-neighbouring sites at a time."""
    uniform = draws.uniforms(Purpose.SWEEP)
    none, one, more, _ = model.thresholds()
    sign = -1 if model.coupling < 0 else 1
    row, column = draws.layout.locate_rows()[1][:, None], np.arange(model.columns)
    for top, bottom, left, right, colour in draws.layout.phases():
        active = (top <= row) & (row < bottom) & (left <= column) & (column < right)
        active &= (row + column) % 2 == colour
        field = np.roll(spins, 1, 1) + np.roll(spins, -1, 1) + np.roll(spins, 1, 2) + np.roll(spins, -1, 2)
        cost = 2 * sign * spins * field  # The energy of a flip, in units of |J|.
        accept = np.select([cost == 8, cost == 4], [uniform < none, uniform < one], uniform < more)
        spins = np.where(active & accept, -spins, spins)
    return spins
