"""The options of `sample`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from latticebench.ising.layout import MAX_CHAINS, MAX_SIDE, MIN_SIDE
from latticebench.ising.model import Ising
from latticebench.parameters import MAX_VALUES, Parameters, Scan, scan_field

MAX_STEPS = 2**53


def moderate(value: float) -> float:
    if value and not 1e-30 <= abs(value) <= 1e30:
        raise ValueError("its size should be between 1e-30 and 1e30")
    return value + 0.0


Size = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)]
Coupling = Annotated[float, AfterValidator(moderate)]
Temperature = Annotated[float, Field(gt=0), AfterValidator(moderate)]


class SampleParameters(Parameters):
    model: Literal["ising"] = Field("ising", description="The spin model.")
    size: Scan[Size] = scan_field("16,32", "Sides of the periodic lattice, from 3.")
    temperature: Scan[Temperature] = scan_field("1.8:3.0:0.1", "Temperatures, with k_B = 1.")
    coupling: Coupling = Field(1.0, description="J. A negative one is antiferromagnetic.")
    samples: int = Field(10_000, ge=1, le=2**32, description="Samples at each point, over all its chains.")
    chains: int | None = Field(
        None, ge=1, le=MAX_CHAINS, description="Chains at each point. Default: chosen."
    )
    algorithm: Literal["auto", "metropolis", "wolff", "swendsen-wang", "hybrid"] = Field(
        "auto", description="auto gives the most independent samples a second."
    )
    thin: int | None = Field(None, ge=1, description="Steps from one sample to the next. Default: tuned.")
    burn_in: int | None = Field(None, ge=0, description="Steps to discard at the start. Default: tuned.")
    tuning_limit: int | None = Field(
        None, ge=1, le=2**40, description="The most steps that tuning may take. Default: by lattice size."
    )
    no_configurations: bool = Field(False, description="Keep only each sample's energy and magnetisation.")

    @model_validator(mode="after")
    def within_limits(self) -> Self:
        if (self.burn_in or 0) + (self.thin or 1) * self.samples > MAX_STEPS:
            raise ValueError("burn_in + thin x samples may be at most 2^53 steps")
        if len(self.size) * len(self.temperature) > MAX_VALUES:
            raise ValueError(f"a scan may have at most {MAX_VALUES:,} points")
        return self

    def models(self) -> list[Ising]:
        return [Ising(size, size, t, self.coupling) for size in self.size for t in self.temperature]
