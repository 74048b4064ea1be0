"""The file result.json, which describes a finished run and lists its other files (docs/results.md)."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError

from latticebench.checks import Check, Status
from latticebench.errors import InputError, describe
from latticebench.statistics.metric import Metric

FORMAT = 1
SUMMARY = "result.json"


class Document(BaseModel):
    """A JSON file in an output folder. It states its format, so that another release can tell."""

    model_config = ConfigDict(frozen=True, revalidate_instances="always", coerce_numbers_to_str=True)

    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and validate the file, or say in one line what is wrong with it."""
        try:
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise InputError(
                    f"it has format {content['format']!r}, and this release reads format {FORMAT}"
                )
            return cls.model_validate(content)
        except ValidationError as failure:
            raise InputError(f"cannot read {path}: {first_mistake(failure)}") from failure
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"cannot read {path}: {describe(error)}") from error

    def as_bytes(self) -> bytes:
        # Unlike pydantic's own writer, the json module can write a file's name that is not valid Unicode.
        return json.dumps(self.model_dump(), indent=2).encode() + b"\n"


def first_mistake(failure: ValidationError) -> str:
    error = failure.errors()[0]
    return f"{'.'.join(map(str, error['loc']))}: {error['msg'].removeprefix('Value error, ')}"


def inside_folder(name: str) -> str:
    """Refuse a name that leads out of the folder that lists it."""
    if Path(name).name != name or name in ("", ".."):
        raise ValueError(f"{name!r} lies outside its folder")
    return name


def metric_from_json(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return {key: math.nan if number is None else number for key, number in given.items()}


def metric_to_json(metric: Metric) -> dict[str, float | None]:
    return {key: number if math.isfinite(number) else None for key, number in metric._asdict().items()}


FileName = Annotated[str, AfterValidator(inside_folder)]
StoredMetric = Annotated[Metric, BeforeValidator(metric_from_json), PlainSerializer(metric_to_json)]
"""A metric as {"value": ..., "error": ...}, with null for a number that does not exist."""


class Summary(Document):
    """The contents of result.json. `Result` explains the fields that the two have in common."""

    task: str
    params: dict[str, Any]
    seed: int
    backend: str
    kernels: dict[str, str]
    request: str
    timing: dict[str, float]
    environment: dict[str, Any]
    notes: list[str]
    command: str
    captions: dict[str, str]
    headline: dict[str, list[str | int]]
    status: Status
    metrics: dict[str, StoredMetric]
    checks: list[Check]
    tables: list[FileName]
    text_columns: dict[str, list[int]]
    """For each table, the positions of the columns that hold text."""
    files: list[FileName]
    digests: dict[str, str]
