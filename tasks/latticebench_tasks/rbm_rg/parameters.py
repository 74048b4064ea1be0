"""The options of `rbm-rg`."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from latticebench.analysis import DataParameters
from latticebench.spelling import as_list

PAPER_TEMPERATURE = 1 / 0.408
MOST_WEIGHTS = 2**28
LEAST_SAMPLES = 20


def as_layers(given: Any) -> list[Any]:
    """Read a list of layer sizes, which may be written 400,100 or 400-100."""
    if isinstance(given, str):
        given = re.sub(r"(?<=\d)-", ",", given)
    return as_list(given)


Layers = Annotated[
    list[Annotated[int, Field(ge=1)]], BeforeValidator(as_layers), Field(min_length=1, max_length=16)
]


class RbmRgParameters(DataParameters):
    only_models: ClassVar = ("ising",)
    scan: ClassVar = {"size": "40", "temperature": repr(PAPER_TEMPERATURE)}

    samples: int = Field(default=20_000, ge=1, le=2**32, description="Samples at each temperature.")
    layers: Layers | None = Field(
        default=None,
        description="Units in each hidden layer. Default: three, each a quarter of the one before.",
        json_schema_extra={"metavar": "LIST"},
    )
    epochs: int = Field(default=15, ge=1, le=10**6, description="Passes through the data, for each layer.")
    batch: int = Field(default=100, ge=1, le=2**20, description="Samples in an update.")
    rate: float | None = Field(
        default=None,
        gt=0,
        le=10,
        description="On a batch's mean gradient. Default: 0.02, or batch / 1000 if less.",
    )
    momentum: float = Field(
        default=0.5, ge=0, le=0.999, description="The share of an update that the next keeps."
    )
    l1: float = Field(default=0.01, ge=0, le=10, description="The strength of the L1 penalty on the weights.")
    steps: int = Field(default=1, ge=1, le=10**4, description="Gibbs steps in an update: the k of CD-k.")
    persistent: bool = Field(default=False, description="Carry the chains on from one update to the next.")
    no_control: bool = Field(default=False, description="Leave out the control on site-shuffled data.")

    def units(self, size: int) -> list[int]:
        """Return the number of units in each layer, from the visible one, which --layers may leave out."""
        if self.layers is None:
            sides = [size // 2**level for level in range(4)]
            return [side**2 for side in sides if side > 0]
        if len(self.layers) > 1 and self.layers[0] == size**2:
            return self.layers
        return [size**2, *self.layers]
