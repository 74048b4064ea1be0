"""The options of `sample`."""

from itertools import product
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from latticebench.ising.layout import MAX_CHAINS, MAX_SIDE, MIN_SIDE
from latticebench.ising.model import Ising
from latticebench.parameters import MAX_VALUES, Parameters, Scan, scan_field
from latticebench.spins import model as spins
from latticebench.spins.catalogue import MODELS, Description
from latticebench.spins.plans import ALGORITHMS

MAX_STEPS = 2**53


def moderate(value: float) -> float:
    if value and not 1e-30 <= abs(value) <= 1e30:
        raise ValueError("its size should be between 1e-30 and 1e30")
    return value + 0.0


Size = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)]
Coupling = Annotated[float, AfterValidator(moderate)]
Temperature = Annotated[float, Field(gt=0), AfterValidator(moderate)]

ModelName = Literal["ising", *MODELS]  # type: ignore[valid-type]
IsingAlgorithm = Literal["auto", "metropolis", "wolff", "swendsen-wang", "hybrid"]
Algorithm = Literal[IsingAlgorithm, "tempering"]
FASTEST = "auto gives the most independent samples a second."


def scanned(table: Any) -> str:
    """The parameter along which a table's curves run: the one with more values."""
    names = [name for name in ("temperature", "crystal_field") if name in table]
    return max(names, key=lambda name: table[name].nunique())


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Another model has couplings and a scan of its own. A given temperature replaces the whole scan."""
    if not (isinstance(name := given.get("model"), str) and name in MODELS):
        return given
    stated, scan = {name: value for name, value in given.items() if value is not None}, MODELS[name].scan
    return {
        **MODELS[name].defaults,
        **({"size": scan["size"]} if "temperature" in stated else scan),
        **stated,
    }


class SampleParameters(Parameters):
    model: ModelName = Field("ising", description="The spin model. Each has its own default scan.")
    size: Scan[Size] = scan_field("16,32", "Sides of the periodic lattice, from 3.")
    temperature: Scan[Temperature] = scan_field("1.8:3.0:0.1", "Temperatures, with k_B = 1.")
    coupling: Coupling = Field(
        1.0,
        description="J, antiferromagnetic if negative. Triangular defaults to -1, biquadratic to 0.1.",
    )
    crystal_field: Scan[Coupling] | None = Field(
        None,
        description="D, for blume-capel. Default: a scan, or 0 if temperatures are given.",
        json_schema_extra={"metavar": "LIST"},
    )
    biquadratic: Coupling | None = Field(None, description="K, for the biquadratic model. Default: 1.")
    samples: int = Field(10_000, ge=1, le=2**32, description="Samples at each point, over all its chains.")
    chains: int | None = Field(
        None, ge=1, le=MAX_CHAINS, description="Chains at each point. Default: chosen."
    )
    algorithm: Algorithm = Field("auto", description=FASTEST)
    thin: int | None = Field(None, ge=1, description="Steps from one sample to the next. Default: tuned.")
    burn_in: int | None = Field(None, ge=0, description="Steps to discard at the start. Default: tuned.")
    tuning_limit: int | None = Field(
        None, ge=1, le=2**40, description="The most steps that tuning may take. Default: by lattice size."
    )
    no_configurations: bool = Field(False, description="Keep only each sample's energy and magnetisation.")

    @model_validator(mode="before")
    @classmethod
    def default_scan(cls, given: dict[str, Any]) -> dict[str, Any]:
        return with_defaults(given)

    @model_validator(mode="after")
    def within_limits(self) -> Self:
        if (self.burn_in or 0) + (self.thin or 1) * self.samples > MAX_STEPS:
            raise ValueError("burn_in + thin x samples may be at most 2^53 steps")
        if len(self.size) * len(self.temperature) * len(self.crystal_field or [0]) > MAX_VALUES:
            raise ValueError(f"a scan may have at most {MAX_VALUES:,} points")
        self._suit_the_model(MODELS.get(self.model))
        return self

    def _suit_the_model(self, description: Description | None) -> None:
        for name in "crystal_field", "biquadratic":
            if getattr(self, name) is not None and not (description and name in description.defaults):
                raise ValueError(f"--{name.replace('_', '-')} has no meaning for --model {self.model}")
        known = get_args(IsingAlgorithm)
        if description:
            known = "auto", *(name for name in ALGORITHMS if description.spins or name != "tempering")
        if self.algorithm not in known:
            raise ValueError(
                f"--model {self.model} has no {self.algorithm} algorithm. It has: {', '.join(known)}."
            )
        if description and max(self.size) > spins.MAX_SIDE:
            raise ValueError(f"--model {self.model} takes sides up to {spins.MAX_SIDE:,}")
        if (
            description
            and not description.spins
            and min(self.temperature) < spins.COLDEST_XY * abs(self.coupling)
        ):
            raise ValueError(f"--model {self.model} takes temperatures from {spins.COLDEST_XY:g} |J|")

    def models(self) -> list[Any]:
        """Each point of the scan: an `Ising`, or a `latticebench.spins.model.Model`."""
        if self.model == "ising":
            return [Ising(size, size, t, self.coupling) for size in self.size for t in self.temperature]
        return [
            spins.Model(self.model, size, size, t, self.coupling, field, self.biquadratic or 0.0)
            for size, t, field in product(self.size, self.temperature, self.crystal_field or [0.0])
        ]
