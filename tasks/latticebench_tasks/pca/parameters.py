"""The options of `pca`, and the sizes that decide its method."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from latticebench import InputError
from latticebench.spins.catalogue import MODELS
from latticebench_tasks.shared.source import ModelDataParameters

GRAM_SITES = 4096  # Beyond this no sites-by-sites matrix is formed.
CHUNK_BYTES = 2**25
KEPT_BYTES = 2**30  # Up to this much stays open between the passes of the matrix-free method.


class PcaParameters(ModelDataParameters):
    scan: ClassVar = {"size": "20,30,40", "temperature": "2.0:2.8:0.02"}

    components: int = Field(
        default=10, ge=1, le=GRAM_SITES, description="How many leading components to find."
    )
    squared: bool = Field(
        default=False, description="Square each value first: for spins of -1, 0 and +1, the occupancy."
    )

    def suit(self, model: str) -> None:
        if self.squared and not (model in MODELS and 0 in MODELS[model].spins):
            raise InputError(
                f"--squared needs spins that can be 0, or real values: {model} spins all square to 1"
            )

    @model_validator(mode="after")
    def has_squares(self) -> Self:
        if self.data is None:
            self.suit(self.sampling().model)
        return self
