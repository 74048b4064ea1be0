"""Validated parameters. A task's model is the one source of its options, keywords and help."""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from latticebench.errors import InputError, unknown

MAX_VALUES = 100_000

Item = TypeVar("Item")
Model = TypeVar("Model", bound=BaseModel)


def expand_range(text: str) -> list[Decimal]:
    """start:stop:step, with both ends. In decimal, so that its 2.3 is the 2.3 that a user types."""
    try:
        start, stop, step = map(Decimal, text.split(":"))
        steps = (stop - start) / step
        if steps < 0 or not step.is_finite():
            raise ValueError
    except (ValueError, ArithmeticError):
        raise ValueError("a range is start:stop:step, with a step that leads from start to stop") from None
    if steps >= MAX_VALUES:
        raise ValueError(f"a range may hold at most {MAX_VALUES:,} values")
    return [start + n * step for n in range(int(steps) + 1)]


def as_list(value: Any) -> list[Any]:
    def expand(item: Any) -> Iterable[Any]:
        if not isinstance(item, str):
            return [item]
        return (x for part in item.split(",") for x in (expand_range(part) if ":" in part else [part]))

    value = value.tolist() if hasattr(value, "tolist") else value
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return list(islice((x for item in items for x in expand(item)), MAX_VALUES + 1))


def distinct(values: list[Item]) -> list[Item]:
    if not 0 < len(values) <= MAX_VALUES:
        raise ValueError(f"give from 1 to {MAX_VALUES:,} values")
    return list(dict.fromkeys(values))


Scan = Annotated[list[Item], BeforeValidator(as_list), AfterValidator(distinct)]
"""One value, several, or text such as "20,30" or "2.0:2.8:0.02". A repeated value counts once."""


def scan_field(default: str | None, description: str) -> Any:
    """The field of a `Scan`, with its default as a user would type it."""
    return Field(default, description=description)


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """The fields that a user may give, by name. Commands and suites are built from these."""
        return dict(cls.model_fields)

    def inputs(self) -> list[Any]:
        """The files, ensembles and arrays whose contents the result depends on."""
        return []


class Common(Parameters):
    """The options that every command shares."""

    seed: int = Field(default=0, ge=0, lt=2**128)
    threads: int | None = Field(default=None, ge=1, le=1024)

    @property
    def thread_count(self) -> int:
        """The threads asked for, or else one for each core that this process may use."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.threads or cores or 1


def parse(model: type[Model], given: Mapping[str, Any]) -> Model:
    """Validate, and put the first mistake in one line."""
    try:
        return model.model_validate(given)
    except ValidationError as failure:
        error = failure.errors()[0]
        message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if error["type"] == "extra_forbidden":
            message = unknown("option", error["loc"][0], model.model_fields)
        elif error["loc"]:
            message = f"invalid {error['loc'][0]} {str(error['input'])[:60]!r}: {message}"
        raise InputError(message) from None
