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
Margin = Annotated[float, Field(strict=True, ge=0)]
Seed = Annotated[int, Field(strict=True, ge=0)]


class Claim(Parameters):
    """A statement about a job's result. It names the values that it is about, and tests every one."""

    text: str

    # The values that it is about.
    metric: str | None = None
    table: str | None = None
    column: str | None = None
    where: dict[str, Any] = Field(default_factory=dict)
    array: str | None = None
    check: str | None = None

    # The tests.
    paper: Number | str | None = None
    paper_error: Margin = 0.0
    exact: Number | None = None
    reference: Number | None = None
    reference_error: Margin = 0.0
    tolerance: Margin | None = None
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

    @property
    def needs_numbers(self) -> bool:
        """Whether any of its tests makes sense only for numbers."""
        return bool(self.targets) or self.rising or self.at_least is not None or self.at_most is not None

    @model_validator(mode="after")
    def complete(self) -> Self:
        """Refuse a claim that is about nothing, tests nothing, or has keys that do not go together."""
        if sum(name is not None for name in (self.metric, self.table, self.array, self.check)) != 1:
            raise ValueError("a claim is about exactly one of metric, table, array and check")
        if (self.table is None) != (self.column is None) or (self.where and self.table is None):
            raise ValueError("table and column go together, and where needs both")
        tested = self.needs_numbers or self.equals is not None
        if self.check is None and not tested:
            raise ValueError("nothing is tested: give exact, reference, at_least, at_most, equals or rising")
        if self.check is not None and tested:
            raise ValueError("a claim about checks takes their verdict, and no numbers")
        if self.tolerance is not None and not self.targets:
            raise ValueError("a tolerance needs a number in exact, reference or paper")
        return self


class JobEntry(Parameters):
    """One [[jobs]] table. It makes a job for each point of its grid and each backend."""

    task: str
    name: str | None = None
    seed: Seed | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    claims: list[Claim] = Field(default_factory=list)


def as_names(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


class Definition(Parameters):
    """The contents of a suite file."""

    title: str = ""
    description: str = ""
    backends: Annotated[list[str], BeforeValidator(as_names)] = Field(default_factory=list)
    seed: Seed = 0
    jobs: list[JobEntry] = Field(min_length=1)


def key_of(location: tuple[int | str, ...]) -> str:
    """Write a place in the file as jobs[2].claims[1].exact, counting from 1."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


@contextmanager
def at_key(path: Path, key: str) -> Iterator[None]:
    """Put the file and the key before the message of any bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, {key}: {error}") from error


def explain(failure: ValidationError) -> tuple[str, str]:
    """Return the key of the first mistake, and what the mistake is."""
    errors = failure.errors()
    # A misspelt key comes first, as it is the cause of a missing one.
    error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    location = error["loc"]
    table: type[Parameters] = Definition
    if "claims" in location[:-1]:
        table = Claim
    elif len(location) > 1:
        table = JobEntry

    if error["type"] == "extra_forbidden":
        message = unknown("key", location[-1], table.options())
        if table is JobEntry:
            message += f" A task's own options go in params, as in params = {{ {location[-1]} = ... }}."
    elif error["type"] == "missing" and location == ("jobs",):
        message = "it is missing: begin each job with [[jobs]]"
    elif error["type"] == "missing":
        message = "it is missing"
    elif error["type"] == "list_type" and location[-1] in ("jobs", "claims"):
        header = ".".join(part for part in location if isinstance(part, str))
        message = f"it should be a list: write [[{header}]], with two brackets"
    else:
        message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        message = message.replace(" or instance of", " for")
        if table is Claim:
            location = location[:5]  # After jobs[n].claims[n].key, pydantic names a member of a union.
    return key_of(location), message


def locate(given: str | os.PathLike[str]) -> Path:
    """Return the file of a suite that is given by its name or its path."""
    known = built_in()
    path = Path(given).expanduser()
    if isinstance(given, str) and given in known:
        return known[given]
    if os.path.isfile(path):  # noqa: PTH113  Path's own raises on a name that is too long.
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no file {path}")
    raise InputError(unknown("suite", str(given), [*known, *map(str, Path().glob("*.toml"))]))


def read(path: Path) -> Definition:
    """Read and validate a suite file."""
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
        key, mistake = explain(failure)
        raise InputError(f"{path}, {key}: {mistake}") from None
