"""A suite file (docs/suites.md): reading it, and naming the key of any mistake."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from latticebench.errors import InputError, unknown
from latticebench.parameters import Parameters
from latticebench.suites import built_in

MAX_BYTES = 2**22
ALL = "all"

Number = Annotated[float, Field(strict=True)]
Error = Annotated[float, Field(strict=True, ge=0)]
Seed = Annotated[int, Field(strict=True, ge=0)]


class Claim(Parameters):
    """A statement about a job's result. It names the values that it is about, and tests every one."""

    text: str

    metric: str | None = None
    table: str | None = None
    column: str | None = None
    where: dict[str, Any] = Field(default_factory=dict)
    array: str | None = None
    check: str | None = None

    paper: Number | str | None = None
    paper_error: Error = 0.0
    exact: Number | None = None
    reference: Number | None = None
    reference_error: Error = 0.0
    tolerance: Error | None = None
    at_least: Number | None = None
    at_most: Number | None = None
    equals: bool | Number | str | None = None
    rising: bool = False

    @property
    def targets(self) -> dict[str, tuple[float, float]]:
        """The numbers that ours must agree with, and their errors."""
        stated = {
            "the exact value": (self.exact, 0.0),
            "the reference": (self.reference, self.reference_error),
            "the paper": (self.paper, self.paper_error),
        }
        return {name: (value, error) for name, (value, error) in stated.items() if isinstance(value, float)}

    @model_validator(mode="after")
    def complete(self) -> Self:
        if sum(name is not None for name in (self.metric, self.table, self.array, self.check)) != 1:
            raise ValueError("a claim is about exactly one of metric, table, array and check")
        if (self.table is None) != (self.column is None) or (self.where and self.table is None):
            raise ValueError("table and column go together, and where needs both")
        bounds = self.at_least, self.at_most, self.equals
        tested = bool(self.targets) or self.rising or any(bound is not None for bound in bounds)
        if self.check is None and not tested:
            raise ValueError("nothing is tested: give exact, reference, at_least, at_most, equals or rising")
        if self.check is not None and tested:
            raise ValueError("a claim about checks takes their verdict, and no numbers")
        if self.tolerance is not None and not self.targets:
            raise ValueError("a tolerance needs a number in exact, reference or paper")
        return self


class Entry(Parameters):
    task: str
    name: str | None = None
    seed: Seed | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    claims: list[Claim] = Field(default_factory=list)


def as_names(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


class Definition(Parameters):
    title: str = ""
    description: str = ""
    backends: Annotated[list[str], BeforeValidator(as_names)] = Field(default_factory=list)
    seed: Seed = 0
    jobs: list[Entry] = Field(min_length=1)


def key_of(location: tuple[int | str, ...]) -> str:
    """jobs[2].claims[1].exact, counting from 1."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


@contextmanager
def at(path: Path, key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, {key}: {error}") from error


def explain(failure: ValidationError) -> tuple[str, str]:
    """The key and the mistake. A misspelt key comes first, as it is the cause of a missing one."""
    error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    location, message = error["loc"], error["msg"].removeprefix("Value error, ")
    model: type[Parameters] = Claim if "claims" in location[:-1] else Entry if location[1:] else Definition
    if error["type"] == "extra_forbidden":
        message = unknown("key", location[-1], model.model_fields)
        if model is Entry:
            message += f" A task's own options go in params, as in params = {{ {location[-1]} = ... }}."
    elif error["type"] == "missing":
        message = "it is missing" + (": begin each job with [[jobs]]" if location == ("jobs",) else "")
    elif error["type"] == "list_type" and location[-1] in ("jobs", "claims"):
        message = f"it should be a list: write [[{'.'.join(map(str, location[::2]))}]], with two brackets"
    elif model is Claim:
        location = location[:5]  # Without the name of a union's member.
    return key_of(location), message.replace("Input should", "it should").replace(" or instance of", " for")


def locate(given: str | os.PathLike[str]) -> Path:
    known, path = built_in(), Path(given).expanduser()
    if isinstance(given, str) and given in known:
        return known[given]
    if os.path.isfile(path):  # noqa: PTH113  Path's own raises on a name that is too long.
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no file {path}")
    raise InputError(unknown("suite", str(given), [*known, *map(str, Path().glob("*.toml"))]))


def read(path: Path) -> Definition:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a suite file may have at most {MAX_BYTES:,} bytes")
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"cannot read {path}: save it as UTF-8, which TOML requires") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path} as TOML: {error}") from error
    try:
        return Definition.model_validate(document)
    except ValidationError as failure:
        raise InputError("{}, {}: {}".format(path, *explain(failure))) from None
