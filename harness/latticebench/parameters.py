"""Validated parameters. A task's model is the one source of its options, keywords and help.

`parse` validates what a user gives. `Option` says how one field is spelt on a command line, and reads and
writes its values there. `command_words` turns what was given back into a command line.
"""

import json
import os
from collections.abc import Container, Iterable, Mapping, Sequence, Set
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Annotated, Any, TypeVar, cast

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WrapValidator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from latticebench.errors import InputError, unknown
from latticebench.spelling import MAX_VALUES, FieldType, as_list, as_plain, as_word, fits_between_commas

RESERVED_NAMES = (
    *("backend", "seed", "threads", "out", "overwrite", "workers", "scheduler", "shard"),
    *("json", "plugin", "help", "progress"),  # These exist only on the command line, or only in Python.
    *("inputs", "options"),  # These are methods of `Parameters`.
)
"""The names that no option of a task may have, because every run has a use for them."""

Item = TypeVar("Item")
Parsed = TypeVar("Parsed", bound=BaseModel)


def distinct(values: list[Item]) -> list[Item]:
    """Drop repeated values, and refuse a list that is empty or too long."""
    if not 0 < len(values) <= MAX_VALUES:
        raise ValueError(f"give from 1 to {MAX_VALUES:,} values")
    return list(dict.fromkeys(values))


Scan = Annotated[list[Item], BeforeValidator(as_list), AfterValidator(distinct)]
"""One value, several, or text such as "20,30" or "2.0:2.8:0.02". A repeated value counts once."""


def scan_field(default: str | None, description: str) -> Any:
    """Declare the field of a `Scan`, with its default as a user would type it."""
    return Field(default, description=description)


class Parameters(BaseModel):
    """The base of a task's parameters. They are frozen, and their numbers are finite."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """Return the fields that a user may give, each under its alias or else its name.

        Commands and suites are built from these.
        """
        return {_names_of(cls, name)[0]: field for name, field in cls.model_fields.items()}

    def inputs(self) -> list[Any]:
        """Return the files, ensembles and arrays whose contents the result depends on."""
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


@cache
def as_parameters(declared: type[BaseModel] | None) -> type[Parameters]:
    """Return a task's `parameters` as a subclass of `Parameters`. A plain model keeps its own rules."""
    if declared is None:
        return Parameters
    if not (isinstance(declared, type) and issubclass(declared, BaseModel)):
        raise InputError(f"a task's `parameters` should be a pydantic model, and not {declared!r}")
    if issubclass(declared, Parameters):
        return declared
    plain_rules = ConfigDict(frozen=False, allow_inf_nan=True, validate_default=False)
    namespace = {"model_config": plain_rules | declared.model_config, "__module__": declared.__module__}
    return type(declared.__name__, (declared, Parameters), namespace)


def _names_of(model: type[BaseModel], name: str) -> list[str]:
    """Return the names by which a field may be given: its aliases, and then its own."""
    if not model.model_config.get("validate_by_alias", True):
        return [name]
    alias = model.model_fields[name].validation_alias
    aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [each for each in [*aliases, name] if isinstance(each, str)]


def _option_name(model: type[Parameters], fields: Container[str], given: str) -> str:
    """Return the name, among the model's `fields`, of one that is given by any of its names."""
    if given in fields:
        return given
    for field_name in model.model_fields:
        names = _names_of(model, field_name)
        if given in names:
            return names[0]
    return given


class Option:
    """One field of a task's parameters, as the command line spells it."""

    def __init__(self, model: type[Parameters], name: str, field: FieldInfo) -> None:
        self.name = name
        self.field = field
        self.field_name = next((own for own, other in model.model_fields.items() if other is field), name)
        self.flag = "--" + name.strip("_").replace("_", "-")
        self._type = FieldType(field.annotation or Any, field.metadata)
        decorated = any(
            validator.info.mode != "after" and {self.field_name, "*"} & set(validator.info.fields)
            for validator in model.__pydantic_decorators__.field_validators.values()
        )
        annotated = any(
            isinstance(item, BeforeValidator | WrapValidator | PlainValidator) for item in self._type.metadata
        )
        self.reads_own_text = Any in self._type.classes or (
            (decorated or annotated) and not self._type.choices
        )
        """Whether the field has a validator that sees the raw value, as a `Scan` has, or takes anything."""

    @property
    def is_switch(self) -> bool:
        """Whether the flag stands alone, with no value."""
        return self._type.classes == [bool] and not self._type.choices

    @property
    def off_flag(self) -> str | None:
        """The flag that turns a switch off, unless it is off by default. That of --no-x is --x."""
        if not self.is_switch or self.field.default is False:
            return None
        if self.flag.startswith("--no-"):
            return "--" + self.flag.removeprefix("--no-")
        return "--no-" + self.flag.removeprefix("--")

    @property
    def unset_flag(self) -> str | None:
        """The flag that gives None, if the field allows that and its default is something else."""
        if self._type.allows_none and self.field.default is not None:
            return "--unset-" + self.flag.removeprefix("--")
        return None

    @property
    def metavar(self) -> str:
        """What stands for the value in the help. A field's `json_schema_extra` may hold its own."""
        extra, kind = self.field.json_schema_extra, self._type
        if isinstance(extra, dict) and "metavar" in extra:
            return str(extra["metavar"])
        forms = [as_word(choice) for choice in kind.choices]
        if kind.may_be_object or any(item.items or item.may_be_object for item in kind.items):
            forms.append("JSON")
        elif kind.items:
            forms.append("LIST")
        elif kind.may_be(PurePath):
            forms.append("PATH")
        elif kind.classes:
            forms.append("N" if kind.classes == [int] else "VALUE")
        return "|".join(forms)

    @property
    def names_files(self) -> bool:
        return "FILE" in self.metavar or any(
            kind.may_be(PurePath) for kind in [self._type, *self._type.items]
        )

    @property
    def default_text(self) -> str:
        """The default as a user would type it, or nothing if there is none to show."""
        if self.field.is_required():
            return ""
        try:
            default = self.field.get_default(call_default_factory=True)
        except ValueError:  # The factory works from the other fields.
            return ""
        if self.is_switch:
            return self.flag if default else ""
        return "" if default is None else self._as_text(as_plain(default))

    def read(self, texts: Sequence[str]) -> Any:
        """Return the value to validate, from the text that followed each use of the flag."""
        if self.reads_own_text:
            return texts[0] if len(texts) == 1 else list(texts)
        values = []
        for text in texts:
            try:
                values.append(self._type.read(text))
            except ValueError as error:
                raise InputError(f"invalid {self.name} {text[:60]!r}: {error}") from None
        if len(values) == 1:
            return values[0]
        return [item for value in values for item in (value if isinstance(value, list) else [value])]

    def adapt(self, value: Any) -> Any:
        """Let Python and suites give what the command line may: text, or one value in place of a list."""
        if self.reads_own_text or value is None:
            return value
        if isinstance(value, str) and not self._type.may_be(str):
            value = self.read([value])
        is_single = isinstance(value, str | Mapping | BaseModel | Enum) or not isinstance(value, Iterable)
        if is_single and self._type.items and not self._type.is_union:
            return [value]
        return value

    def write(self, value: Any) -> list[str]:
        """Return the words that give this option a value, which should be of the types that JSON has."""
        if value is None:
            return [self.unset_flag] if self.unset_flag else []
        if self.is_switch:
            flag = self.flag if value else self.off_flag
            return [flag] if flag else []
        if self.reads_own_text and isinstance(value, list) and any(isinstance(item, str) for item in value):
            texts = [as_word(item) for item in value]
        else:
            texts = [self._as_text(value)]
        words = []
        for text in texts:
            words += [f"{self.flag}={text}"] if text.startswith("--") else [self.flag, text]
        return words

    def _as_text(self, value: Any) -> str:
        if isinstance(value, list) and value and all(map(fits_between_commas, value)):
            ambiguous = self._type.is_union and not self.reads_own_text
            if not ambiguous:
                return ",".join(map(as_word, value))
        return as_word(value)


def task_options(task: str, declared: type[BaseModel] | None) -> list[Option]:
    """Return the options of a task, and refuse one whose flag is taken.

    A field with `exclude=True` is left out, since only Python can give it.
    """
    model = as_parameters(declared)
    options = [Option(model, name, field) for name, field in model.options().items() if not field.exclude]
    owners = {f"--{name}": "latticebench itself" for name in RESERVED_NAMES}
    for option in options:
        for flag in filter(None, [option.flag, option.off_flag, option.unset_flag]):
            if flag in owners:
                raise InputError(
                    f"task {task!r} cannot have the field {option.field_name!r}, because {owners[flag]} "
                    f"uses the name {flag.removeprefix('--')!r}. Rename the field."
                )
            owners[flag] = f"its field {option.field_name!r}"
    return options


def parse(model: type[Parsed], given: Mapping[str, Any]) -> Parsed:
    """Validate what a user gave, and put the first mistake in one line."""
    parameters = as_parameters(model)
    fields = parameters.options()
    values = {}
    for key, value in given.items():
        name = _option_name(parameters, fields, key)
        if name not in fields:
            raise InputError(unknown("option", name, fields))
        if name in values:
            raise InputError(f"the option {name!r} is given twice")
        values[name] = Option(parameters, name, fields[name]).adapt(value)
    try:
        # No field can be strict, because a command line has only text to give.
        return cast(Parsed, parameters.model_validate(values, strict=False))
    except ValidationError as failure:
        raise InputError(explain(failure.errors()[0], fields)) from None


def explain(error: ErrorDetails, fields: Mapping[str, FieldInfo]) -> str:
    """Put one of pydantic's errors in a line for the user."""
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not error["loc"]:
        return message
    name, *inner = map(str, error["loc"])
    if error["type"] == "extra_forbidden" and not inner:
        return unknown("option", name, fields)
    if name in fields and FieldType(fields[name].annotation).may_be_object:
        name = ".".join([name, *inner])
    elif error["type"] == "missing" and inner:
        message = "it has too few values"
    if message == "Field required":
        return f"the option {name!r} is required"
    return f"invalid {name} {str(error['input'])[:60]!r}: {message}"


def recorded(params: BaseModel) -> dict[str, Any]:
    """Return parameters as result.json records them. Sets are sorted, so that every process agrees."""

    def sort_sets(value: Any, plain: Any) -> Any:
        if isinstance(value, Set) and isinstance(plain, list):
            return sorted(plain, key=json.dumps)
        if isinstance(value, list | tuple) and isinstance(plain, list) and len(value) == len(plain):
            return list(map(sort_sets, value, plain))
        if isinstance(value, dict) and isinstance(plain, dict) and len(value) == len(plain):
            return dict(zip(plain, map(sort_sets, value.values(), plain.values()), strict=True))
        return plain

    return sort_sets(params.model_dump(), params.model_dump(mode="json"))


def command_words(params: Parameters, given: Mapping[str, Any]) -> list[str]:
    """Return the options of a command line that gives `params`, which `parse` made from `given`."""
    model, record = type(params), recorded(params)
    fields = model.options()
    words = []
    for key, value in given.items():
        name = _option_name(model, fields, key)
        option = Option(model, name, fields[name])
        # Only the field knows what its own validator made of an array, or whether "yes" turned a switch on.
        interpreted = option.is_switch or (option.reads_own_text and not isinstance(value, str | None))
        if interpreted and option.field_name in record:
            words += option.write(record[option.field_name])
        else:
            words += option.write(as_plain(value))
    return words
