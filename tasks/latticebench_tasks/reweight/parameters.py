"""The options of `reweight`, and the limits on its histograms."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from latticebench import InputError
from latticebench.analysis import DataParameters
from latticebench.parameters import Scan, scan_field
from latticebench.sampling.model import LatticeModel, moderate


def levels_of_a_source(sites: int) -> int:
    """Return how many levels one source may have. The spread of an energy grows as the root of the sites."""
    return max(512, 16 * math.isqrt(sites))


def levels_in_all(sites: int) -> int:
    return max(2**13, 2 * sites)


class ReweightParameters(DataParameters):
    scan: ClassVar = {"size": "16,32,64", "temperature": "2.2:2.36:0.02"}

    targets: Scan[Annotated[float, AfterValidator(moderate)]] | None = scan_field(
        None, "The values to reweight to. Default: across the data's."
    )
    vary: str | None = Field(
        default=None,
        description="The parameter that the targets are of. Default: whichever can be, and has most values.",
        json_schema_extra={"metavar": "PARAMETER"},
    )

    def axis(self, model: type[LatticeModel], counts: Mapping[str, int]) -> str:
        """Choose the parameter to vary, given how many values of each the samples have."""
        possible = [
            name for name in model.parameter_fields() if name == "temperature" or name in model.slopes
        ]
        if not possible:
            raise InputError(f"the model {model.name} has no parameter in which to reweight")
        axis = self.vary.replace("-", "_") if self.vary else max(possible, key=counts.__getitem__)
        if axis not in possible:
            choices = " or ".join(name.replace("_", "-") for name in possible)
            raise InputError(
                f"cannot vary {self.vary}: the model {model.name} can be reweighted in {choices}"
            )
        if axis == "temperature" and self.targets and min(self.targets) <= 0:
            raise InputError(f"invalid targets {min(self.targets):g}: a temperature should be greater than 0")
        return axis

    def check(self) -> None:
        super().check()
        if self.data is None:
            self.axis(self.definition, {name: len(values) for name, values in self.values.items()})
