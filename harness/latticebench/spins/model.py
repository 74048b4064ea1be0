"""One parameter point of a model in the catalogue."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling import stream
from latticebench.spins import DISCRETE_SAMPLE, XY_SAMPLE
from latticebench.spins.catalogue import MODELS, Description, Offset, Term
from latticebench.statistics.autocorrelation import Floats

SYMBOLS = {"temperature": "T", "coupling": "J", "crystal_field": "D", "biquadratic": "K"}
MAX_SIDE = 4096
COLDEST_XY = 1e-4  # In T / |J|. Below it, float32 rounding shows in the acceptances.


@dataclass(frozen=True)
class Model:
    name: str
    rows: int
    columns: int
    temperature: float
    coupling: float
    crystal_field: float = 0.0
    biquadratic: float = 0.0

    def __str__(self) -> str:
        values = " ".join(f"{SYMBOLS[name]}={value:.10g}" for name, value in self.parameters.items())
        return f"{self.name} {self.rows}x{self.columns} {values}"

    @property
    def description(self) -> Description:
        return MODELS[self.name]

    @property
    def sites(self) -> int:
        return self.rows * self.columns

    @property
    def discrete(self) -> bool:
        return bool(self.description.spins)

    @property
    def kernel(self) -> str:
        return DISCRETE_SAMPLE if self.discrete else XY_SAMPLE

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(getattr(self, name)) for name in ("temperature", *self.description.defaults)}

    @property
    def scale(self) -> float:
        """The strongest coupling."""
        return max(abs(getattr(self, name)) for name in self.description.defaults)

    def key(self, seed: int, *label: str) -> stream.Key:
        return stream.derive_key(seed, self.name, self.rows, self.columns, *self.parameters.values(), *label)

    @cached_property
    def links(self) -> list[tuple[Offset, Term]]:
        return [(offset, term) for term in self.description.terms for offset in term.offsets]

    @cached_property
    def site_term(self) -> Term:
        none = Term("temperature", (), lambda s: 0 * s)
        return next((term for term in self.description.terms if not term.offsets), none)

    @property
    def couplings(self) -> Floats:
        """What multiplies each of the `sums` in H."""
        return np.array([getattr(self, t.parameter) for t in (*(t for _, t in self.links), self.site_term)])

    @property
    def symmetric(self) -> bool:
        """Whether reversing every discrete spin leaves H as it is."""
        s, site = np.arange(-1, 2), self.site_term.value
        pairs = (term.value(s[:, None], s) for _, term in self.links)
        return all((table == np.flip(table)).all() for table in (site(s), *pairs))

    def sums(self, spins: NDArray[np.int8]) -> NDArray[np.int64]:
        """[..., link and then site], for discrete spins[..., rows, columns]."""
        values = [term.value(spins, neighbour(spins, offset)) for offset, term in self.links]
        return np.stack([v.sum(axis=(-2, -1)) for v in (*values, self.site_term.value(spins))], axis=-1)

    def energy(self, sums: NDArray[Any]) -> Floats:
        """Per site. Each term's links are added first, so that equal energies are equal numbers."""
        first, total = 0, self.couplings[-1] * sums[..., -1]
        for term in self.description.terms:
            own = sums[..., first : (first := first + len(term.offsets))]
            total = total + getattr(self, term.parameter) * own.sum(axis=-1)
        return total / self.sites


def neighbour(lattices: NDArray[Any], offset: Offset) -> NDArray[Any]:
    """At each site, the value of the site at this offset."""
    return np.roll(lattices, (-offset[0], -offset[1]), (-2, -1))
