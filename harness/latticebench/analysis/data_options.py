"""The options of a task that takes `--data`, and otherwise samples."""

import os
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, SerializerFunctionWrapHandler, model_serializer

from latticebench.analysis.sample_options import SampleParameters, flag, text_option
from latticebench.errors import InputError
from latticebench.parameters import Scan, scan_field
from latticebench.sampling.lattice import SHORTEST_SIDE
from latticebench.spelling import as_list

LONGEST_LIST = 2000


def is_whole(item: Any) -> bool:
    """Whether an item of a list is a source of its own, and not one row or one square lattice."""
    if isinstance(item, list | tuple | int | float):
        return False
    shape = getattr(item, "shape", None)
    if not isinstance(shape, tuple):
        return True
    return len(shape) > 2 or (len(shape) == 2 and shape[0] != shape[1])


def as_sources(given: Any) -> list[Any] | None:
    """List the files, ensembles or arrays. A list of rows is one array, and a result is its ensemble."""
    if given is None:
        return None
    is_list = isinstance(given, list | tuple)
    if is_list and not given:
        raise ValueError("it names no data")
    sources: list[Any] = []
    for item in given if is_list and any(map(is_whole, given)) else [given]:
        if isinstance(item, str) and "," in item and all(map(os.path.exists, item.split(","))):
            sources += item.split(",")
        else:
            sources.append(getattr(item, "ensemble", None) or item)
    return sources


def as_numbers(name: str, given: Any) -> Any:
    """Read what describes a parameter of some data: a short list, a long array, or the name of a file."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and os.path.isfile(given)):  # noqa: PTH113
        return given
    try:
        if not isinstance(given, str | range) and np.size(given) > LONGEST_LIST:
            return np.asarray(given, np.float64)
        return np.asarray(as_list(given), np.float64).ravel().tolist()
    except (ValueError, TypeError):
        if isinstance(given, str) and any(map(str.isalpha, given)):
            return given
        advice = "give numbers, a range start:stop:step that leads to its stop, or a file"
        raise InputError(f"invalid {name} {str(given)[:60]!r}: {advice}") from None


def spell(given: Any) -> Any:
    """Return an input as result.json records it."""
    if isinstance(given, list) and len(given) <= LONGEST_LIST and not any(isinstance(x, list) for x in given):
        return [spell(item) for item in given]
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given if isinstance(given, str | float | None) else f"<{type(given).__name__}>"


Sources = Annotated[Any, BeforeValidator(as_sources), PlainSerializer(spell)]


class DataParameters(SampleParameters):
    """The options of `sample`, or data in their place. A model's parameters then describe those data."""

    list_metavar: ClassVar[str] = "LIST|FILE"

    model: str | None = Field(
        default=None, description="Each has its own default scan. Default: the ensemble's, or ising."
    )
    size: Scan[Annotated[int, Field(ge=SHORTEST_SIDE)]] | None = scan_field(
        None, "Sides to sample. With --data: the side, if it is in doubt."
    )
    data: Sources = text_option("FILE", "Configurations to use instead of sampling. Several may be given.")
    packed: bool = Field(default=False, description="The data are bits packed into bytes. Needs --size.")

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("data") is None:
            return super().completed(given)
        if "model" in given:
            cls.find_model(given["model"])
        described = given.keys() - cls.declared_options().keys()
        return given | {name: as_numbers(name, given[name]) for name in sorted(described)}

    def check(self) -> None:
        if self.data is None:
            if self.packed:
                raise InputError("--packed describes --data, and none is given")
            super().check()
            return
        idle = self.model_fields_set & SampleParameters.model_fields.keys() - {"model", "size"}
        if idle:
            raise InputError(f"{flag(min(idle))} is for sampling, and has no effect on --data")

    @property
    def described(self) -> dict[str, Any]:
        """What was given for the parameters of the data's model."""
        return dict(self.model_extra or {})

    @model_serializer(mode="wrap")
    def _record(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A parameter may have a value for each of millions of rows, which is recorded only as an array."""
        if self.data is None:
            return handler(self)
        spelt = {name: spell(given) for name, given in self.described.items()}
        return handler(self.model_copy(update=spelt))

    def inputs(self) -> list[Any]:
        if self.data is None:
            return []
        # A short list is recorded among the parameters themselves.
        described = self.described.values()
        return [*self.data, *(x for x in described if not isinstance(x, list) or len(x) > LONGEST_LIST)]
