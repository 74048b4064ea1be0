"""The options of `reweight`."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from latticebench import InputError
from latticebench.parameters import Scan, scan_field
from latticebench_tasks.sample.parameters import Coupling
from latticebench_tasks.shared.source import ModelDataParameters, file_field

BINS = 256  # Across a source whose energies are too many to keep apart.


class ReweightParameters(ModelDataParameters):
    scan: ClassVar = {"size": "16,32,64", "temperature": "2.2:2.36:0.02"}

    targets: Scan[Coupling] | None = scan_field(
        None, "Temperatures, or crystal fields, to reweight to. Default: across the data's."
    )
    vary: Literal["temperature", "crystal-field"] | None = file_field(
        "temperature|crystal-field", "What the targets are. Default: whichever has more values in the data."
    )

    def axis(self, temperatures: int, fields: int) -> str:
        """The parameter to vary, given how many values of each the data have."""
        if self.vary == "crystal-field" and not fields:
            raise InputError("--vary crystal-field needs a model that has one")
        if self.vary == "crystal-field" or (not self.vary and fields > temperatures):
            return "crystal_field"
        if self.targets and min(self.targets) <= 0:
            raise InputError(f"invalid targets {min(self.targets):g}: a temperature should be greater than 0")
        return "temperature"

    @model_validator(mode="after")
    def has_an_axis(self) -> Self:
        if self.data is None:
            scan = self.sampling()
            self.axis(len(scan.temperature), len(scan.crystal_field or ()))
        return self
