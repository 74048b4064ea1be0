"""What the packed kernel can sample: H = -J sum s s on a square lattice, with its integer thresholds."""

from decimal import Decimal, localcontext
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from latticebench.ising import SAMPLE
from latticebench.sampling import bits, stream
from latticebench.sampling.lattice import NEAREST
from latticebench.sampling.model import Series
from latticebench.sampling.spin_model import SpinModel, Term

CRITICAL_TEMPERATURE = 2.269185314213022
ALGORITHMS = ("metropolis", "wolff", "swendsen-wang", "hybrid")


class SquareIsing(SpinModel):
    """The part of the Ising model that its kernel needs. The model `ising` adds the exact answers."""

    kernel: ClassVar[str] = SAMPLE
    algorithms: ClassVar[tuple[str, ...]] = ALGORITHMS
    longest_side: ClassVar[int] = 2**18  # Keeps the index of a word within 32 bits.
    terms = (Term("coupling", NEAREST, lambda s, t: -s * t),)
    phases = ()  # The kernel has starts of its own, which need no rivals.

    coupling: float = Field(default=1.0, title="J", description="J, antiferromagnetic if negative.")

    @property
    def reduced_coupling(self) -> float:
        """K = J / T."""
        return self.coupling / self.temperature

    @property
    def frustrated(self) -> bool:
        """Whether no configuration satisfies every bond, as in an antiferromagnet with an odd side."""
        return self.coupling < 0 and not self.lattice.has_even_sides

    @property
    def excitation(self) -> float:
        return 8 * abs(self.coupling)

    def energy_per_site(self, unlike: NDArray[Any] | float) -> NDArray[np.float64]:
        """Convert the number of bonds that join opposite spins."""
        return (np.asarray(unlike, np.float64) - self.sites) * (2 * self.coupling) / self.sites

    def series_of_counts(self, unlike: NDArray[Any], up: NDArray[Any]) -> Series:
        """Return what `measure` does, from the kernel's counts of unlike bonds and of up spins."""
        return {"energy": self.energy_per_site(unlike), "magnetization": (2.0 * up - self.sites) / self.sites}

    def measure(self, configurations: NDArray[np.int8], sums: NDArray[np.int64] | None = None) -> Series:
        """Counting bits is quicker than summing the terms, and gives the very numbers that a kernel does."""
        return self.series_of_counts(count_unlike(configurations), bits.count(configurations > 0))

    def thresholds(self) -> tuple[int, int, int, int]:
        """Return the thresholds to flip a spin with 0, 1 or more unsatisfied bonds, and to cut a bond.

        Every Metropolis acceptance is scaled by the same factor below 1. Without it a fixed-order
        sweep cycles for ever where all local fields vanish, and barely mixes at high temperature.
        """
        with localcontext(stream.EXACT):
            cut = (-2 * abs(Decimal(self.coupling)) / Decimal(self.temperature)).exp()
            attempt = min(Decimal(15) / 16, 1 - cut**4 / 2)
            probabilities = attempt * cut**4, attempt * cut**2, attempt, cut
        none, one, more, bond = map(stream.threshold, probabilities)
        return none, one, more, bond


def count_unlike(spins: NDArray[np.int8]) -> NDArray[np.int64]:
    """Count the bonds that join opposite spins, for each lattice in the last two axes."""
    return bits.count(spins != np.roll(spins, 1, -2)) + bits.count(spins != np.roll(spins, 1, -1))
