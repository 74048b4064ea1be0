"""The options of `phi4-learn`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from latticebench.analysis.sample_options import text_option
from latticebench_tasks.shared.phi4_actions import Couplings, couplings_input
from latticebench_tasks.shared.phi4_examples import ExampleOptions


class LearnParameters(ExampleOptions):
    example: Literal["image", "gaussian", "action"] | None = Field(
        default=None,
        description="What to generate without --data. Default: image, or action with --truth.",
        json_schema_extra={"metavar": "image|gaussian|action"},
    )
    samples: int | None = Field(
        default=None,
        ge=100,
        le=10**7,
        description="How many of gaussian or action to generate. Default: 10,000.",
    )
    noise: float | None = Field(
        default=None,
        ge=0,
        le=1e6,
        description="The width of each value. Default: 0.1 for images, which run from -1 to 1, or else 0.",
    )
    symmetric: bool = Field(default=False, description="Leave out the linear term r.")
    truth: Couplings = text_option("FILE", "The couplings that the data are samples of, to compare with.")
    epochs: int = Field(default=150, ge=1, le=10**6, description="At most.")

    @property
    def generated(self) -> str | None:
        """The kind of example to generate, or None if there are data."""
        if self.data is not None:
            return None
        return self.example or ("image" if self.truth is None else "action")

    @model_validator(mode="after")
    def consistent(self) -> Self:
        if self.data is not None and self.example:
            raise ValueError("give either --data or --example")
        if self.samples and self.generated in (None, "image"):
            raise ValueError(
                "--samples is for --example gaussian or action. To use part of --data, give --first"
            )
        if self.truth is not None and self.generated not in (None, "action"):
            raise ValueError("--truth goes with --data, or with --example action")
        if self.noise and (self.truth is not None or self.generated == "action"):
            raise ValueError(
                "--noise changes the distribution, which would no longer be that of the known action"
            )
        return self

    def inputs(self) -> list[Any]:
        return super().inputs() + couplings_input(self.truth)
