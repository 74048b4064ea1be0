"""Models of discrete spins, stated as a few terms from which nearly everything else follows."""

import math
from collections.abc import Callable, Container
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import InputError, describe
from latticebench.sampling import stream
from latticebench.sampling.lattice import Offset, neighbour, opposite
from latticebench.sampling.model import LatticeModel, Series, in_pieces
from latticebench.sampling.observables import Levels
from latticebench.sampling.sites import Spins
from latticebench.sampling.waves import Wave, wave_amplitudes
from latticebench.spelling import as_list
from latticebench.statistics.autocorrelation import Floats

MOST_LINKS = 4
MOST_LISTED = 2**20  # Configurations, which take about a second to go through.
EVERY_SPIN = np.array([-1, 0, 1], np.int8)

Tile = list[list[int]]
"""A pattern of spins, which is repeated across the lattice."""


class Term(NamedTuple):
    """Part of the energy: a parameter times a sum of integers, over some links or over the sites."""

    parameter: str
    offsets: tuple[Offset, ...]
    """The links from each site. Without any, the sum is over the sites."""
    value: Callable[..., Any]
    """A function of the two spins of a link, in either order, or of the spin of a site. It gets arrays."""


class SpinModel(LatticeModel):
    """A model of spins among -1, 0 and +1. A subclass gives its `terms`, its `order` and its `scan`."""

    kernel: ClassVar[str] = "discrete-sample"
    algorithms: ClassVar[tuple[str, ...]] = ("metropolis", "hybrid", "tempering")
    site: ClassVar[Spins] = Spins((-1, 1))

    terms: ClassVar[tuple[Term, ...]]
    """The terms of the energy. There may be four links in all, and one term on the sites."""
    phases: ClassVar[tuple[Tile, ...]] = ([[1]],)
    """Each phase that could be the stable one. Chains start from these, and at random."""
    waves: ClassVar[tuple[Wave, ...]] = ()
    """Patterns that may change more slowly than the energy and the order parameter do."""
    has_two_sublattices: ClassVar[bool] = False
    """Whether order can settle on either of two sublattices, so that samples are shifted at random."""

    @classmethod
    def check_definition(cls) -> None:
        if not hasattr(cls, "terms"):
            raise InputError("its class must define terms")
        if not isinstance(cls.site, Spins):
            raise InputError(f"its site must be made as Spins((-1, 0, 1)) is, and not be {cls.site!r}")
        for term in cls.terms:
            check_term(term, cls.parameter_fields())
        links = [offset for term in cls.terms for offset in term.offsets]
        if not 0 < len(links) <= MOST_LINKS or sum(not term.offsets for term in cls.terms) > 1:
            raise InputError(f"it may have from 1 to {MOST_LINKS} links a site, and one term on the sites")
        if not all(cls.site.allows(np.array(tile)).all() and np.ndim(tile) == 2 for tile in cls.phases):
            raise InputError(f"each of its phases must be a table of the spins {cls.site}")

    # The energy.

    @cached_property
    def links(self) -> list[tuple[Offset, Term]]:
        return [(offset, term) for term in self.terms for offset in term.offsets]

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return tuple(offset for offset, _ in self.links)

    @property
    def site_term(self) -> Term | None:
        return next((term for term in self.terms if not term.offsets), None)

    def coefficient(self, term: Term | None) -> float:
        return getattr(self, term.parameter) if term else 0.0

    @property
    def coefficients(self) -> Floats:
        """What multiplies each of the `sums` in the energy."""
        return np.array([self.coefficient(term) for term in (*(t for _, t in self.links), self.site_term)])

    def sums(self, spins: NDArray[np.int8]) -> NDArray[np.int64]:
        """Sum the terms' values over each kind of link, and then over the sites: [..., links + 1]."""
        sums = np.zeros((*spins.shape[:-2], len(self.links) + 1), np.int64)
        for link, (offset, term) in enumerate(self.links):
            sums[..., link] = lattice_sum(term.value(spins, neighbour(spins, offset)))
        if self.site_term:
            sums[..., -1] = lattice_sum(self.site_term.value(spins))
        return sums

    def energy_of_sums(self, sums: NDArray[np.int64]) -> Floats:
        """Each term's links are added first, so that equal energies are equal numbers."""
        total: Any = self.coefficient(self.site_term) * sums[..., -1]
        first = 0
        for term in self.terms:
            last = first + len(term.offsets)
            total = total + self.coefficient(term) * sums[..., first:last].sum(axis=-1)
            first = last
        return total

    def energy(self, configurations: NDArray[np.int8]) -> Floats:
        return self.energy_of_sums(self.sums(configurations))

    def local_energies(self, spins: NDArray[np.int8]) -> Floats:
        """Return, as [value, ...], the energy that each site would have with each of `site.values`."""
        allowed = np.array(self.site.values) + 1
        energies = np.zeros((len(allowed), *spins.shape))
        for offset, term in self.links:
            table = self.coefficient(term) * table_of(term)[allowed]
            for direction in offset, opposite(offset):
                energies += table[:, neighbour(spins, direction) + 1]
        if self.site_term:
            own = self.coefficient(self.site_term) * table_of(self.site_term)[allowed]
            energies += own.reshape(-1, *[1] * spins.ndim)
        return energies

    @cached_property
    def reversible(self) -> bool:
        """Whether reversing every spin leaves the energy as it is."""
        tables = [table_of(term) for term in self.terms if self.coefficient(term)]
        return sum(self.site.values) == 0 and all((table == np.flip(table)).all() for table in tables)

    # What is measured.

    def measure(self, configurations: NDArray[np.int8], sums: NDArray[np.int64] | None = None) -> Series:
        """A kernel has the `sums` at hand, which saves counting them again."""
        energy = self.energy(configurations) if sums is None else self.energy_of_sums(sums)
        return {"energy": energy / self.sites} | in_pieces(self.measure_orders, configurations)

    def measure_orders(self, spins: NDArray[np.int8]) -> Series:
        """Return the order parameter, and the strength of each of the `waves`."""
        order = np.asarray(self.order(spins))
        if order.shape != spins.shape[:1] or not np.isfinite(order).all():
            raise InputError(f"the order parameter of {self.name} must be one finite number for each sample")
        rows = spins.reshape(len(spins), 1, self.sites)
        return {"magnetization": order} | wave_amplitudes(self.waves, self.shape, rows)

    # How it is sampled. A subclass may know better.

    @property
    def clusters_help(self) -> bool:
        """Whether reversing clusters of spins is worth its cost."""
        return True

    @property
    def freezing_temperature(self) -> float:
        """The temperature below which chains need tempering.

        Where a field favours one sign, nothing else frees a cold chain of the other. The links' strength
        is then a guess at where order sets in.
        """
        if self.reversible:
            return 0.0
        return sum(abs(self.coefficient(term)) * float(np.ptp(table_of(term))) / 2 for _, term in self.links)

    def jump_signs(self) -> NDArray[np.int32] | None:
        """If exchanging occupied and vacant sites leads to a rival phase, return the signs of that phase."""
        return None

    @property
    def energy_scale(self) -> float:
        return max(abs(self.coefficient(term)) for term in self.terms)

    @property
    def excitation(self) -> float:
        return 4 * self.energy_scale

    @property
    def rival_starts(self) -> int:
        return len(self.phases) + 1

    def tiled_phases(self) -> NDArray[np.int8]:
        """Return each of the `phases`, spread over the lattice."""
        lattices = np.empty((len(self.phases), *self.shape), np.int8)
        for lattice, tile in zip(lattices, self.phases, strict=True):
            places = np.ix_(np.arange(self.rows) % len(tile), np.arange(self.columns) % len(tile[0]))
            lattice[:] = np.array(tile, np.int8)[places]
        return lattices

    def ideal_phases(self) -> Series:
        return self.measure(self.tiled_phases())

    def start(self, key: stream.Key, chains: int) -> NDArray[np.int8]:
        """Return spins[chain, site]. The chains take turns among the phases and a random start."""
        turns = self.rival_starts
        spins = np.empty((chains, self.sites), np.int8)
        for number, phase in enumerate(self.tiled_phases()):
            spins[number::turns] = phase.ravel()
        allowed = np.array(self.site.values, np.int8)
        words = stream.start_words(key, np.arange(turns - 1, chains, turns), self.sites)
        spins[turns - 1 :: turns] = allowed[words % len(allowed)]
        return spins

    # What is known exactly.

    def levels(self) -> Levels | None:
        if self.sites * math.log(len(self.site.values)) > math.log(MOST_LISTED):
            return None
        spins = every_configuration(self.site.values, self.sites).reshape(-1, *self.shape)
        series = self.measure(spins)
        pairs, counts = np.unique(series["energy"] + 1j * np.abs(series["magnetization"]), return_counts=True)
        return self.weigh(pairs.real, pairs.imag, counts)

    def weigh(self, energy: Floats, absolute: Floats, counts: NDArray[np.int64]) -> Levels:
        """Turn the number of configurations with each energy per site and |m| into their distribution."""
        weights = counts * np.exp((energy.min() - energy) * (self.sites / self.temperature))
        seen = weights > 1e-200
        probabilities = weights[seen] / weights.sum()
        return Levels(
            "enumeration", self.sites, self.temperature, energy[seen], absolute[seen], probabilities
        )

    @classmethod
    def warm_point(cls, shape: tuple[int, int]) -> Self:
        """Return a point at the start of the default scan, but warm enough for any update to mix."""
        values = {name: float(as_list(text)[0]) for name, text in cls.scan.items() if name != "size"}
        point = cls(shape=shape, **values)
        strength = sum(
            abs(point.coefficient(term)) * np.abs(table_of(term)).max() * max(len(term.offsets), 1)
            for term in cls.terms
        )
        return point.replace(temperature=2 * float(strength) or 1.0)

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        return {"hybrid": [cls.warm_point((3, 4))], "identical": [cls.warm_point((6, 5))]}


def check_term(term: Term, parameters: Container[str]) -> None:
    """Tell the author of a model the first thing that one of its terms gets wrong."""
    if not isinstance(term, Term):
        raise InputError(f"each of its terms must be a Term, and not {term!r}")
    subject = f"the term of {term.parameter}"
    if term.parameter not in parameters:
        raise InputError(f"a term has the coefficient {term.parameter!r}, which is no parameter")
    if not isinstance(term.offsets, tuple) or not all(
        isinstance(offset, tuple) and len(offset) == 2 and np.abs(offset).max() == 1
        for offset in term.offsets
    ):
        raise InputError(
            f"{subject} needs a tuple of links to nearest or diagonal neighbours, such as ((0, 1),), "
            f"and has {term.offsets}"
        )
    try:
        table = table_of(term)
    except Exception as error:
        spins = "two arrays" if term.offsets else "one array"
        raise InputError(f"{subject} fails when it is given {spins} of spins: {describe(error)}") from error
    if table.dtype.kind not in "iu" or table.shape != (3,) * (2 if term.offsets else 1):
        raise InputError(f"{subject} must give an array of integers")
    if (table != table.T).any():
        raise InputError(f"{subject} must not depend on the order of two spins")


def lattice_sum(values: NDArray[Any]) -> NDArray[Any]:
    """Sum integers over the last two axes. A narrow total is faster, where it cannot overflow."""
    sites = values.shape[-2] * values.shape[-1]
    fits = np.iinfo(values.dtype).max * sites < 2**31
    return values.reshape(*values.shape[:-2], sites).sum(axis=-1, dtype=np.int32 if fits else np.int64)


@lru_cache
def table_of(term: Term) -> NDArray[Any]:
    """Return a term's value for each spin, or for each pair of spins. A spin s is looked up as s + 1."""
    if term.offsets:
        return np.asarray(term.value(*np.broadcast_arrays(EVERY_SPIN[:, None], EVERY_SPIN)))
    return np.asarray(term.value(EVERY_SPIN))


@lru_cache(maxsize=2)
def every_configuration(values: tuple[int, ...], sites: int) -> NDArray[np.int8]:
    return np.array(list(product(values, repeat=sites)), np.int8)
