"""A plugin with a model, and with tasks whose parameters are ordinary pydantic models."""

import enum
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

import latticebench
from latticebench.checks import Check, Status
from latticebench.experiment import Experiment, Outcome


class Start(enum.Enum):
    HOT = "hot"
    COLD = "cold"


class Options(BaseModel):
    rate: float = Field(description="The learning rate.")
    dimensions: Literal[2, 3] = 2
    context: int = 1
    widths: list[int] = Field(default_factory=lambda: [8, 16])
    shuffle: bool = True
    start: Start = Start.HOT
    limit: int | None = 10
    lambda_: float = Field(0.5, alias="lambda")
    weights: dict[str, float] = Field(default_factory=dict)
    source: Path | None = None
    label: str = ""


class Clashing(BaseModel):
    seed: int = 0


class Echo(Experiment):
    parameters = Options

    def run(self, params, context):
        return Outcome({}, [Check("ran", Status.PASS)])


class Bare(Echo):
    parameters = None


class Clash(Echo):
    parameters = Clashing


@latticebench.hookimpl
def latticebench_tasks():
    return [latticebench.Task(task.__name__.lower(), "For tests.", task) for task in (Echo, Bare, Clash)]


@latticebench.hookimpl
def latticebench_models():
    return [latticebench.Model("clock", "Spins that point at the hours.", "never_imported:Clock")]
