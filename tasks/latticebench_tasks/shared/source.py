"""Where an analysis gets its samples: from `--data`, or else by sampling them."""

import os
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo, field_validator, model_validator

from latticebench.checks import Check, Status
from latticebench.experiment import Context, Experiment, Needs, Outcome, Points, Rule
from latticebench.parameters import Scan, as_list, parse, scan_field
from latticebench.spins.catalogue import MODELS
from latticebench_tasks.sample.experiment import Sample
from latticebench_tasks.sample.parameters import (
    FASTEST,
    Algorithm,
    Coupling,
    IsingAlgorithm,
    ModelName,
    SampleParameters,
    Size,
    with_defaults,
)

if TYPE_CHECKING:
    from latticebench.data.blocks import Block

LONGEST_LIST = 2000
SHARED_WITH_DATA = {"model", "size", "temperature", "coupling", "crystal_field", "biquadratic"}


def is_whole(item: Any) -> bool:
    """Whether an item of a list is a source of its own, and not one row or one square lattice."""
    shape = getattr(item, "shape", (0, 0, 0))
    return len(shape) > 2 or (len(shape) == 2 and shape[0] != shape[1])


def as_sources(given: Any) -> list[Any] | None:
    """A list of files, ensembles or arrays. A list of rows is one array."""
    if given is None:
        return None
    several = isinstance(given, list | tuple) and any(
        not isinstance(item, list | tuple | int | float) and is_whole(item) for item in given
    )
    sources: list[Any] = []
    for item in given if several else [given]:
        joined = isinstance(item, str) and "," in item and all(map(os.path.exists, item.split(",")))
        sources += item.split(",") if joined else [getattr(item, "ensemble", None) or item]
    if isinstance(given, list | tuple) and not given:
        raise ValueError("it names no data")
    return sources


def as_numbers(given: Any) -> Any:
    """A short list, a long array, or the name of a file."""
    if given is None or isinstance(given, os.PathLike) or (isinstance(given, str) and os.path.isfile(given)):  # noqa: PTH113
        return given
    if not isinstance(given, str | range) and np.size(given) > LONGEST_LIST:
        return np.asarray(given, np.float64)
    try:
        return np.asarray(as_list(given), np.float64).ravel().tolist()
    except (ValueError, TypeError):
        if isinstance(given, str) and any(map(str.isalpha, given)):
            return given
        raise ValueError("give numbers, a range start:stop:step that leads to its stop, or a file") from None


def spell(given: Any) -> Any:
    """How result.json records an input."""
    if isinstance(given, list) and len(given) <= LONGEST_LIST and not any(isinstance(x, list) for x in given):
        return [spell(item) for item in given]
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given if isinstance(given, str | float | None) else f"<{type(given).__name__}>"


Sources = Annotated[Any, BeforeValidator(as_sources), PlainSerializer(spell)]
Numbers = Annotated[Any, BeforeValidator(as_numbers), PlainSerializer(spell)]


def file_field(metavar: str, description: str) -> Any:
    return Field(default=None, description=description, json_schema_extra={"metavar": metavar})


class DataParameters(SampleParameters):
    """The options of `sample` for the Ising model, or data in their place."""

    scan: ClassVar[dict[str, str]]
    """The sizes and temperatures to sample if none are given."""
    any_model: ClassVar[bool] = False

    model: Literal["ising"] = Field(default="ising", description="The spin model.")
    crystal_field: Any = Field(default=None, exclude=True)
    biquadratic: Coupling | None = Field(default=None, exclude=True)
    algorithm: Algorithm = Field(
        default="auto", description=FASTEST, json_schema_extra={"metavar": "|".join(get_args(IsingAlgorithm))}
    )
    data: Sources = file_field("FILE", "Configurations to use instead of sampling. Several may be given.")
    packed: bool = Field(default=False, description="The data are bits packed into bytes. Needs --size.")
    size: Scan[Size] | None = scan_field(None, "Sides to sample. With --data: the side, if it is in doubt.")  # type: ignore[assignment]
    temperature: Numbers = file_field(
        "LIST|FILE",
        "Temperatures to sample. With --data: one, one for each equal block of rows, or for each row.",
    )
    coupling: Coupling | None = Field(default=None, description="J. Default: the ensemble's, or 1.")  # type: ignore[assignment]

    @field_validator("model", "crystal_field", "biquadratic", mode="before")
    @classmethod
    def known_model(cls, value: Any, info: ValidationInfo) -> Any:
        foreign = str(value) in MODELS if info.field_name == "model" else value is not None
        if foreign and not cls.any_model:
            raise ValueError(
                "of the spin models, this task knows only ising. sample, pca and reweight know the others"
            )
        return value

    @model_validator(mode="before")
    @classmethod
    def default_scan(cls, given: dict[str, Any]) -> dict[str, Any]:
        stated = {name: value for name, value in given.items() if value is not None}
        if "data" in stated:
            return stated
        if cls.any_model and str(stated.get("model")) in MODELS:
            return with_defaults(stated)
        return {"model": "ising", **cls.scan, "coupling": 1.0, **stated}

    @model_validator(mode="after")
    def within_limits(self) -> Self:
        if self.data is None:
            if self.packed:
                raise ValueError("--packed describes --data, and none is given")
            self.sampling()
        elif idle := self.model_fields_set & (set(SampleParameters.model_fields) - SHARED_WITH_DATA):
            raise ValueError(f"--{min(idle).replace('_', '-')} is for sampling, and has no effect on --data")
        return self

    def sampling(self) -> SampleParameters:
        return parse(SampleParameters, {name: getattr(self, name) for name in SampleParameters.model_fields})

    def inputs(self) -> list[Any]:
        scanned = self.temperature, self.crystal_field
        return [*(self.data or []), *(given for given in scanned if not isinstance(given, list | None))]


class ModelDataParameters(DataParameters):
    """The same, for a task that knows every spin model."""

    any_model: ClassVar[bool] = True

    model: ModelName | None = file_field(  # type: ignore[assignment]
        "|".join(get_args(ModelName)), "Each has its own default scan. Default: the ensemble's, or ising."
    )
    coupling: Coupling | None = Field(default=None, description="J. Default: the ensemble's, or the model's.")
    crystal_field: Numbers = file_field(
        "LIST|FILE", "D, for blume-capel, in the same ways as the temperature."
    )
    biquadratic: Coupling | None = Field(
        default=None, description="K, for the biquadratic model. Default: 1."
    )
    algorithm: Algorithm = Field(default="auto", description=FASTEST)


class Extent(NamedTuple):
    """How much there is of one size."""

    sites: int
    blocks: int
    samples: int


class Analysis(Experiment):
    """A task that works on blocks of samples, wherever they come from."""

    reads_configurations: ClassVar[bool] = True
    tests_claims: ClassVar[bool] = False
    """Whether the temperature is a claim that its checks test, in place of those of `sample`."""
    given: list["Block"]

    def kernels_for(self, params: DataParameters) -> tuple[str, ...]:
        return (*(Sample().kernels_for(params.sampling()) if params.data is None else []), *self.kernels)

    @abstractmethod
    def memory(self, params: Any, extents: list[Extent]) -> int:
        """About the most bytes that the analysis itself takes."""

    @abstractmethod
    def analyse(self, params: Any, blocks: list["Block"], context: Context) -> Outcome: ...

    def inspect(self, params: Any, blocks: list["Block"]) -> None:
        """Refuse data that the task cannot use, before any work."""

    def needs(self, params: DataParameters, context: Context) -> Needs:
        from latticebench.data.reader import read_blocks

        if params.data is None:
            scan = self._scan(params)
            sampling, count = Sample().needs(scan, context), len(scan.models()) // len(scan.size)
            extents = [Extent(size**2, count, count * scan.samples) for size in scan.size]
        else:
            self.given = read_blocks(
                params.data,
                params.size or (),
                params.temperature,
                params.coupling,
                params.packed,
                self.tests_claims,
                params.model,
                params.crystal_field,
                params.biquadratic,
            )
            self.inspect(params, self.given)
            sampling, groups = Needs(), by_size(self.given)
            extents = [
                Extent(size**2, len(same), sum(b.samples for b in same)) for size, same in groups.items()
            ]
        return Needs(sampling.memory + self.memory(params, extents), sampling.disk)

    def points(self, params: DataParameters) -> Points | None:
        return Sample().points(self._scan(params)) if params.data is None else None

    def agreement(self, params: DataParameters, same_stream: bool) -> dict[str, Rule]:
        return Sample().agreement(self._scan(params), same_stream) if params.data is None else {}

    def run(self, params: DataParameters, context: Context) -> Outcome:
        from latticebench.data.blocks import blocks_of

        if params.data is not None:
            outcome = self.analyse(params, self.given, context)
            doubts = [
                Check(
                    f"equilibrium, {block.point}",
                    Status.INCONCLUSIVE,
                    "the run that sampled it could not show it",
                )
                for block in self.given
                if not all(part.equilibrated for part in block.parts)
            ]
            return replace(outcome, checks=doubts + outcome.checks)
        sampled = Sample().run(self._scan(params), context)
        assert sampled.ensemble is not None
        outcome = self.analyse(params, list(blocks_of(sampled.ensemble)), context)
        discard = params.no_configurations and self.reads_configurations
        if discard and context.folder:
            (context.folder / sampled.ensemble.FILE).unlink()
        tables, checks = (
            outcome.tables | sampled.tables,
            sampled.checks * (not self.tests_claims) + outcome.checks,
        )
        return replace(outcome, tables=tables, checks=checks, ensemble=None if discard else sampled.ensemble)

    def _scan(self, params: DataParameters) -> SampleParameters:
        scan = params.sampling()
        return scan.model_copy(update={"no_configurations": False}) if self.reads_configurations else scan


def by_size(blocks: list["Block"]) -> dict[int, list["Block"]]:
    """From the smallest size, each with its blocks from the coldest."""
    ordered = sorted(blocks, key=lambda block: (block.size, block.temperature or 0, block.crystal_field or 0))
    return {size: [b for b in ordered if b.size == size] for size in dict.fromkeys(b.size for b in ordered)}
