"""The options that say what to sample. Those that are a model's parameters come from the model itself."""

import math
from functools import cache, cached_property
from itertools import product
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, Field, create_model, model_validator
from pydantic.fields import FieldInfo

from latticebench.errors import InputError
from latticebench.parameters import Parameters, Scan, parse, scan_field
from latticebench.sampling.catalogue import DEFAULT_MODEL, checked_point, find_model, usable_models
from latticebench.sampling.lattice import SHORTEST_SIDE
from latticebench.sampling.model import LatticeModel, moderate
from latticebench.spelling import MAX_VALUES, as_list

MOST_STEPS = 2**53
MOST_CHAINS = 2**24

Models = tuple[type[LatticeModel], ...]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def text_option(metavar: str, description: str) -> Any:
    """Declare an option whose value is kept as it was given, with what stands for it in the help."""
    return Field(default=None, description=description, json_schema_extra={"metavar": metavar})


@cache
def value_lists(model: type[LatticeModel]) -> type[Parameters]:
    """Make the pydantic model that reads a list or a range for each of a model's parameters."""
    fields: dict[str, Any] = {}
    for name, field in model.parameter_fields().items():
        limits = [*field.metadata, AfterValidator(moderate)] if field.annotation is float else field.metadata
        item: Any = Annotated[field.annotation, *limits, Field()]
        fields[name] = (Scan[item], field.default)
    return create_model(f"{model.__name__}Values", __base__=Parameters, **fields)


def describe_parameter(name: str, models: Models) -> str:
    """Write the help of a parameter, with its default in each of the models that have it."""
    having = [model for model in models if name in model.parameter_fields()]
    by_default: dict[str, list[str]] = {}
    for model in having:
        field = model.model_fields[name]
        default = "a scan" if name in model.scan else f"{field.default:g}"
        by_default.setdefault(default, []).append(model.name)
    defaults = "; ".join(f"{default} for {', '.join(names)}" for default, names in by_default.items())
    return f"{having[0].model_fields[name].description or ''} Default: {defaults}.".strip()


@cache
def options_with_models(own: type["SampleParameters"], models: Models) -> dict[str, FieldInfo]:
    """List a task's options, with the choices of --model and --algorithm, and every model's parameters."""

    def option(metavar: str, description: str | None) -> FieldInfo:
        return FieldInfo.from_annotated_attribute(Any, text_option(metavar, description or ""))

    options = {
        "model": option("|".join(model.name for model in models), own.model_fields["model"].description)
    }
    options["size"] = own.model_fields["size"]
    for name in dict.fromkeys(name for model in models for name in model.parameter_fields()):
        options[name] = option(own.list_metavar, describe_parameter(name, models))
    options |= {name: field for name, field in own.declared_options().items() if name != "model"}
    algorithms = dict.fromkeys(name for model in models for name in ("auto", *model.algorithms))
    options["algorithm"] = option("|".join(algorithms), own.model_fields["algorithm"].description)
    return options


class SampleParameters(Parameters):
    """A scan over sizes and a model's parameters, and how to sample it.

    The chosen model's parameters are extra fields. Each holds a list, or one number if the model does not
    usually scan it and only one was given.
    """

    model_config = ConfigDict(extra="allow")

    only_models: ClassVar[tuple[str, ...]] = ()
    """The names of the models that a task knows, if it does not know them all."""
    scan: ClassVar[dict[str, str]] = {}
    """What a task samples of the default model, if not that model's own scan."""
    list_metavar: ClassVar[str] = "LIST"

    model: str | None = Field(default=None, description="Each has its own default scan. Default: ising.")
    size: Scan[Annotated[int, Field(ge=SHORTEST_SIDE)]] | None = scan_field(
        None, "Sides of the periodic lattice, from 3."
    )
    samples: int = Field(
        default=10_000, ge=1, le=2**32, description="Samples at each point, over all its chains."
    )
    chains: int | None = Field(
        default=None, ge=1, le=MOST_CHAINS, description="Chains at each point. Default: chosen."
    )
    algorithm: str = Field(
        default="auto", description="auto, the default, gives the most independent samples a second."
    )
    thin: int | None = Field(
        default=None, ge=1, description="Steps from one sample to the next. Default: tuned."
    )
    burn_in: int | None = Field(
        default=None, ge=0, description="Steps to discard at the start. Default: tuned."
    )
    tuning_limit: int | None = Field(
        default=None, ge=1, le=2**40, description="The most steps that tuning may take. Default: by size."
    )
    no_configurations: bool = Field(
        default=False, description="Keep only each sample's energy and magnetisation."
    )

    @classmethod
    def declared_options(cls) -> dict[str, FieldInfo]:
        return super().options()

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        models = map(find_model, cls.only_models) if cls.only_models else usable_models()
        return options_with_models(cls, tuple(models))

    @classmethod
    def find_model(cls, name: Any) -> type[LatticeModel]:
        """Return the model with this name, if the task can work with it."""
        if not isinstance(name, str):
            raise InputError(f"invalid model {name!r}: give the name of one model")
        model = find_model(name)
        if cls.only_models and name not in cls.only_models:
            raise InputError(
                f"this task knows only {' and '.join(cls.only_models)}, and not the model {name}"
            )
        for parameter in model.parameter_fields():
            if parameter in cls.model_fields:
                raise InputError(f"this task has its own {flag(parameter)}, which the model {name} has too")
        return model

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A model's parameter that is None counts as not given."""
        own = cls.declared_options().keys() - SampleParameters.model_fields.keys()
        return cls.completed(
            {name: value for name, value in given.items() if value is not None or name in own}
        )

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Fill in the default scan. A value for its first parameter replaces all of it but the sizes."""
        model = cls.find_model(given.get("model", DEFAULT_MODEL))
        scan = cls.scan if cls.scan and model.name == DEFAULT_MODEL else model.scan
        scanned = [name for name in scan if name != "size"]
        fields = model.parameter_fields()
        if scanned and scanned[0] in given:
            scan = {name: text for name, text in scan.items() if name == "size" or fields[name].is_required()}
        stated = {"model": model.name} | scan | given
        foreign = stated.keys() - cls.declared_options().keys() - fields.keys()
        if foreign:
            raise InputError(f"{flag(min(foreign))} has no meaning for --model {model.name}")
        lists = parse(value_lists(model), {name: stated[name] for name in fields if name in stated})
        for name, values in lists:
            stated[name] = values if name in model.scan or len(values) > 1 else values[0]
        return stated

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check()
        return self

    def check(self) -> None:
        """Refuse a scan that the model cannot have, or that is too large."""
        model = self.definition
        if self.algorithm not in ("auto", *model.algorithms):
            known = ", ".join(("auto", *model.algorithms))
            raise InputError(f"--model {model.name} has no {self.algorithm} algorithm. It has: {known}.")
        if max(self.sizes) > model.longest_side:
            raise InputError(f"--model {model.name} takes sides up to {model.longest_side:,}")
        if (self.burn_in or 0) + (self.thin or 1) * self.samples > MOST_STEPS:
            raise InputError("burn_in + thin x samples may be at most 2^53 steps")
        if len(self.sizes) * math.prod(map(len, self.values.values())) > MAX_VALUES:
            raise InputError(f"a scan may have at most {MAX_VALUES:,} points")
        _ = self.points  # The model checks each one.

    @property
    def definition(self) -> type[LatticeModel]:
        return find_model(self.model or DEFAULT_MODEL)

    @property
    def sizes(self) -> list[int]:
        return self.size or []

    @property
    def values(self) -> dict[str, list[float]]:
        """The values of each of the model's parameters in the scan."""
        return {name: as_list(getattr(self, name)) for name in self.definition.parameter_fields()}

    @cached_property
    def points(self) -> list[LatticeModel]:
        """Every point of the scan, size by size. The model's last parameter changes fastest."""
        model, values = self.definition, self.values
        return [
            checked_point(model, (size, size), dict(zip(values, point, strict=True)))
            for size in self.sizes
            for point in product(*values.values())
        ]
