"""The options that name what `phi4-learn` and `phi4-net` learn from."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

from latticebench import InputError
from latticebench.analysis.data_options import Sources
from latticebench.analysis.sample_options import text_option
from latticebench.parameters import Parameters

if TYPE_CHECKING:
    from latticebench.data.examples import Examples


class ExampleOptions(Parameters):
    data: Sources = text_option(
        "FILE", "Images, a folder of them, an array or an ensemble. Default: generated."
    )
    size: int | None = Field(
        default=None,
        ge=3,
        le=512,
        description="The longest side to shrink images to (64), the side of an array that is in doubt, "
        "or that of generated data.",
    )
    first: int | None = Field(default=None, ge=1, description="Learn from only this many examples.")

    def inputs(self) -> list[Any]:
        from latticebench.data.examples import expand

        return expand(self.data or [])

    def chosen(self, examples: "Examples") -> "Examples":
        """Return the examples to learn from: all of them, or as many as --first asks for."""
        if (self.first or 0) > len(examples.fields):
            raise InputError(f"--first is {self.first:,}, and the data are {examples}")
        return replace(examples, fields=examples.fields[: self.first])
