"""The model protocol: everything that the rest of the program may ask of a model (docs/plugins.md)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.fields import FieldInfo

from latticebench.errors import UnsupportedError
from latticebench.sampling import stream
from latticebench.sampling.lattice import NEAREST, Lattice, Offset, Shape, spelled
from latticebench.sampling.observables import Levels
from latticebench.sampling.sites import Site
from latticebench.statistics.autocorrelation import Floats

BYTES_IN_CACHE = 2**17

Series = dict[str, Floats]
"""Named measurements, each with one number for every configuration."""
Measure = Callable[[NDArray[Any]], Series]
"""A function that measures configurations[sample, *shape]."""


def in_pieces(measure: Measure, configurations: NDArray[Any]) -> Series:
    """Measure a few configurations at a time, so that they stay in cache."""
    step = 1 + BYTES_IN_CACHE // configurations[0].nbytes
    pieces = [measure(configurations[first : first + step]) for first in range(0, len(configurations), step)]
    return {name: np.concatenate([piece[name] for piece in pieces], dtype=np.float64) for name in pieces[0]}


def moderate(value: float) -> float:
    """Refuse a number whose square or reciprocal could overflow, and turn -0.0 into 0.0."""
    if value and not 1e-30 <= abs(value) <= 1e30:
        raise ValueError("its size should be between 1e-30 and 1e30")
    return value + 0.0


class Slope(NamedTuple):
    """The derivative of the energy per site by a parameter is `factor` times this stored series."""

    series: str
    factor: float = 1.0


class LatticeModel(BaseModel, ABC):
    """A subclass is a model, and an instance is that model on one lattice at one set of parameters.

    The parameters are the pydantic fields, which hold numbers. A field's `title` is its symbol. Each
    parameter becomes an option of every task, a column of its tables and an attribute of stored samples.
    Configurations are arrays [sample, *shape], and have the weight exp(-energy / temperature).
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    title: ClassVar[str]
    """What figures call the model."""
    scan: ClassVar[dict[str, str]]
    """The sizes and parameters to sample if none are given, written as on the command line."""
    site: ClassVar[Site]
    kernel: ClassVar[str]
    """The name of the kernel that samples the model."""
    algorithms: ClassVar[tuple[str, ...]]
    """The algorithms of that kernel that a user may ask for."""
    longest_side: ClassVar[int] = 4096
    energy_name: ClassVar[str] = "energy"
    """What a stored ensemble calls the energy."""
    slopes: ClassVar[dict[str, Slope]] = {}
    """The parameters, besides the temperature, to which samples can be reweighted."""

    shape: Shape = Field(exclude=True)
    temperature: float = Field(gt=0, title="T", description="The temperature, with k_B = 1.")

    @field_validator("*")
    @classmethod
    def _keep_moderate(cls, value: Any) -> Any:
        return moderate(value) if isinstance(value, float) else value

    # The lattice and the parameters.

    @classmethod
    def parameter_fields(cls) -> dict[str, FieldInfo]:
        return {name: field for name, field in cls.model_fields.items() if not field.exclude}

    @classmethod
    def symbol(cls, parameter: str) -> str:
        return cls.model_fields[parameter].title or parameter

    @property
    def parameters(self) -> dict[str, float]:
        return self.model_dump()

    def replace(self, **changes: Any) -> Self:
        """Return the same model with another shape or other parameters."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return NEAREST

    @property
    def lattice(self) -> Lattice:
        return Lattice(self.shape, self.offsets)

    @property
    def rows(self) -> int:
        return self.shape[0]

    @property
    def columns(self) -> int:
        return self.shape[-1]

    @property
    def sites(self) -> int:
        return math.prod(self.shape)

    def spelled_parameters(self) -> list[str]:
        return [f"{self.symbol(name)}={value:.10g}" for name, value in self.parameters.items()]

    def __str__(self) -> str:
        return " ".join([self.name, spelled(self.shape), *self.spelled_parameters()])

    def key(self, seed: int, label: str = "") -> stream.Key:
        """Derive this point's key of the random stream. A label sets apart several runs of one point."""
        labels = [label] if label else []
        return stream.derive_key(seed, self.name, *self.shape, *self.parameters.values(), *labels)

    def identity(self) -> dict[str, str]:
        """Return whatever tells this point from others with the same parameters, for a stored ensemble."""
        return {}

    @classmethod
    def check_definition(cls) -> None:
        """Raise `InputError` if the class itself states something that cannot be sampled."""

    # What is measured.

    @abstractmethod
    def energy(self, configurations: NDArray[Any]) -> Floats:
        """Return the total energy of each configuration. This defines the model."""

    @abstractmethod
    def order(self, configurations: NDArray[Any]) -> Floats:
        """Return each configuration's order parameter, which tables call the magnetisation."""

    def measure(self, configurations: NDArray[Any]) -> Series:
        """Return the energy per site, the order parameter, and any other series that may change slowly."""
        return {
            "energy": self.energy(configurations) / self.sites,
            "magnetization": self.order(configurations),
        }

    @property
    def extra_observables(self) -> tuple[str, ...]:
        """The other series of `measure` that are stored, and whose means are reported."""
        return ()

    @property
    def order_has_either_sign(self) -> bool:
        """Whether a symmetry makes the mean of the order parameter zero."""
        return False

    def watched(self, series: Series) -> Series:
        """Return the series that must forget their past. A symmetry decides the sign of the order."""
        return series | {"magnetization": np.abs(series["magnetization"])}

    # What makes sampling hard.

    @property
    def rival_starts(self) -> int:
        """Chain c has the start number c modulo this. Chains that cannot mix then disagree."""
        return 1

    @property
    def energy_scale(self) -> float:
        """The size of the strongest coupling, by which differences of temperature are judged."""
        return 1.0

    @property
    def excitation(self) -> float:
        """Roughly the energy that it costs to overturn one spin of a ground state, if spins are discrete."""
        return 0.0

    @property
    def free_energy_gap(self) -> float:
        """Near a first-order line, the least that the phases' free energies can differ by, over T."""
        return math.inf

    def ideal_phases(self) -> Series:
        """Return the energy per site and the order parameter of each phase that could be the stable one."""
        return {"energy": np.zeros(0), "magnetization": np.zeros(0)}

    # What is known exactly.

    def levels(self) -> Levels | None:
        """Return the exact distribution, if there is one. Raise `UnsupportedError` if it is out of reach."""
        return None

    def exact_values(self) -> dict[str, float]:
        """Return the observables that are known exactly on this lattice."""
        try:
            levels = self.levels()
        except UnsupportedError:
            return {}
        return levels.values if levels else {}

    def log_partition_function(self) -> float | None:
        return None

    def identities(self, configurations: NDArray[Any]) -> Series:
        """Return series whose means are exactly zero in equilibrium."""
        return {}

    @property
    def critical_temperature(self) -> float | None:
        """Where the infinite lattice has its transition, if that is known."""
        return None

    @property
    def binder_correction(self) -> float | None:
        """If it is known, the power of 1/L by which the Binder cumulant at Tc approaches its limit."""
        return None

    def infinite_lattice_values(self) -> dict[str, float]:
        return {}

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        """Offer points on which `validate` tests every backend's kernel.

        Under an algorithm's name are points with exact answers, at which that algorithm mixes quickly. Under
        "identical" are points of awkward shapes, at which a backend is compared with the reference.
        """
        return {}
