"""The XY model, H = -J sum cos(angle - angle'). Its magnetisation is the length of the mean spin."""

from functools import lru_cache
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from latticebench.sampling import stream
from latticebench.sampling.lattice import neighbour, opposite
from latticebench.sampling.model import Series, in_pieces
from latticebench.sampling.waves import Wave, wave_amplitudes
from latticebench.spins.planar import PlanarModel
from latticebench.statistics.autocorrelation import Floats

COLDEST = 1e-4  # In T / |J|. Below it, float32 rounding shows in the acceptances.
VORTEX_FREE = 0.8  # In T / |J|.
STAGGERED = (Wave(1 / 2, 1 / 2),)
CURRENTS = np.arange(-5, 6)
STRONGEST_SUMMED = 1.5  # Up to this |J| / T, those currents give the energy to 1e-6.


class XY(PlanarModel):
    name = "xy"
    title = "XY model"
    scan: ClassVar = {"size": "12,16", "temperature": "0.4:1.6:0.15"}

    @model_validator(mode="after")
    def _warm_enough(self) -> Self:
        if self.temperature < COLDEST * abs(self.coupling):
            raise ValueError(f"--model {self.name} takes temperatures from {COLDEST:g} |J|")
        return self

    def energy(self, configurations: NDArray[Any]) -> Floats:
        links: Any = sum(
            np.cos(configurations - neighbour(configurations, offset)) for offset in self.offsets
        )
        return -self.coupling * links.sum(axis=self.lattice.axes, dtype=np.float64)

    def order(self, configurations: NDArray[Any]) -> Floats:
        return np.abs(np.exp(1j * configurations).mean(axis=self.lattice.axes))

    def measure(self, configurations: NDArray[Any]) -> Series:
        return in_pieces(self.measure_vectors, self.site.components(configurations.reshape(-1, self.sites)))

    def measure_vectors(self, vectors: NDArray[Any]) -> Series:
        """The energy comes from squared distances, which keep their digits in the cold as cosines do not."""
        spins = vectors.reshape(-1, 2, *self.shape)
        favoured = spins if self.coupling >= 0 else -spins
        strain = np.zeros(len(spins))
        for offset in self.offsets:
            gap = neighbour(spins, offset)
            gap -= favoured
            strain += np.square(gap, out=gap).reshape(len(gap), -1).sum(axis=1)
        return {
            "energy": -abs(self.coupling) * (len(self.offsets) - strain / (2 * self.sites)),
            "magnetization": np.hypot(*vectors.mean(axis=2).T.astype(np.float64)),
        } | wave_amplitudes(STAGGERED, self.shape, vectors)

    def identities(self, configurations: NDArray[Any]) -> Series:
        """An integration by parts gives (J/T) <torque^2> = <s . field> at every site."""
        torque, alignment = np.zeros_like(configurations), np.zeros_like(configurations)
        for offset in self.offsets:
            turn = neighbour(configurations, offset) - configurations
            sine = np.sin(turn)
            torque += sine - neighbour(sine, opposite(offset))
            alignment += np.cos(turn)
        imbalance = self.coupling / self.temperature * np.square(torque) - 2 * alignment
        return {"torque identity": imbalance.reshape(len(imbalance), -1).mean(axis=1)}

    @property
    def rival_starts(self) -> int:
        return 3

    def start(self, key: stream.Key, chains: int) -> NDArray[Any]:
        """Chains start ordered, twisted once, and at random, which a quench fills with vortices.

        A cold antiferromagnet with an odd side starts in its ground states alone, which have half a twist. No
        cluster unwinds the further twists there, and they have no weight.
        """
        row, column = np.indices(self.shape).reshape(2, -1)
        turns = np.empty((chains, self.sites), np.float32)
        if self.temperature < -VORTEX_FREE * self.coupling and not self.lattice.has_even_sides:
            lean = 1 - 2 * (np.arange(chains)[:, None] % 2)
            down, right = (side // 2 / side for side in self.shape)
            turns[:] = row * down + lean * column * right
        else:
            turns[0::3] = (row + column) % 2 / 2 if self.coupling < 0 else 0
            turns[1::3] = turns[0] + column / self.columns
            turns[2::3] = stream.start_words(key, np.arange(2, chains, 3), self.sites) / 2**32
        return 2 * np.pi * turns

    def exact_values(self) -> dict[str, float]:
        strength = self.coupling / self.temperature
        if self.columns != 3 or self.rows > 4 or abs(strength) > STRONGEST_SUMMED:
            return {}
        return {"energy": -self.coupling * mean_alignment(self.rows, strength)}

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        exact = [cls(shape=(4, 3), temperature=1.1), cls(shape=(3, 3), temperature=0.8, coupling=-1)]
        identical = [
            cls(shape=(4, 7), temperature=1.2, coupling=-1),
            cls(shape=(3, 3), temperature=0.7),
            cls(shape=(18, 17), temperature=0.9),
        ]
        return {"identical": identical, "metropolis": exact, "hybrid": exact}


@lru_cache
def mean_alignment(rows: int, strength: float) -> float:
    """Return the mean of s . s' per site on a lattice of three columns, for K = J / T.

    exp(K cos x) is the sum of I_n(K) exp(i n x). Integrating over the angles leaves a sum over whole currents
    n on the links that are conserved at every site, which a transfer matrix does a row at a time.
    """
    from scipy.special import iv, ivp

    downwards = np.array(list(product(CURRENTS, repeat=3)))
    orders = np.arange(-5 * CURRENTS[-1], 5 * CURRENTS[-1] + 1)
    # A tiny imaginary part carries the derivative by K along.
    bessel = np.fft.ifftshift(iv(orders, strength) + 1e-20j * ivp(orders, strength))
    partition = 0j
    for flux in CURRENTS:
        currents = downwards[downwards.sum(axis=1) == flux]
        sideways = np.cumsum(currents[:, None] - currents[None], axis=-1)
        transfer = sum(bessel[sideways + circling].prod(axis=-1) for circling in CURRENTS)
        partition += np.trace(np.linalg.matrix_power(transfer * bessel[currents].prod(axis=-1), rows))
    return partition.imag / partition.real * 1e20 / (3 * rows)
