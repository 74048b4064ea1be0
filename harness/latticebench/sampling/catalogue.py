"""Finding a registered model by its name."""

import inspect
import logging
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from latticebench.errors import BackendError, InputError, describe, unknown
from latticebench.parameters import RESERVED_NAMES, explain
from latticebench.plugins.records import Model, resolve
from latticebench.plugins.registry import registry
from latticebench.sampling.lattice import Shape
from latticebench.sampling.model import LatticeModel

DEFAULT_MODEL = "ising"
STATED = ("name", "title", "scan", "site", "kernel", "algorithms")
# Options and columns that every run has. A parameter with one of these names would be mistaken for it.
RESERVED = {
    *RESERVED_NAMES,
    *("task", "model", "size", "samples", "chains", "algorithm", "thin", "burn_in", "values", "points"),
    *("kernel", "workload", "repeats", "limit", "targets", "vary"),
    *("tuning_limit", "no_configurations", "data", "packed", "rungs", "equilibrated", "ess", "tau_int"),
    *("energy", "magnetization", "abs_magnetization", "specific_heat", "susceptibility", "binder"),
}

Point = TypeVar("Point", bound=LatticeModel)

log = logging.getLogger("latticebench")


def require_sound(name: str, definition: Any) -> None:
    """Tell the author of a model the first thing that its class gets wrong."""
    if not (isinstance(definition, type) and issubclass(definition, LatticeModel)):
        raise InputError(f"its definition must be a subclass of LatticeModel, not {definition!r}")
    missing = [attribute for attribute in STATED if not hasattr(definition, attribute)]
    if missing or inspect.isabstract(definition):
        raise InputError(f"its class must define {', '.join([*missing, *definition.__abstractmethods__])}")
    if definition.name != name:
        raise InputError(f"its class has another name, {definition.name!r}")
    fields = definition.parameter_fields()
    for parameter, field in fields.items():
        if parameter in RESERVED:
            raise InputError(
                f"{parameter} is an option or a column of every run, so it cannot be a parameter"
            )
        if hasattr(LatticeModel, parameter):
            raise InputError(f"{parameter} is part of every model, so it cannot be a parameter")
        if field.annotation not in (float, int):
            raise InputError(f"its parameter {parameter} must be a float or an int")
        if field.is_required() and parameter not in definition.scan:
            raise InputError(f"its parameter {parameter} needs a default, or a place in its scan")
    if "size" not in definition.scan or not definition.scan.keys() <= {"size", *fields}:
        raise InputError(f"its scan must have a size, and may otherwise have only {', '.join(fields)}")
    if definition.kernel not in registry().kernels:
        raise InputError(f"it has an {unknown('kernel', definition.kernel, registry().kernels)}")
    definition.check_definition()


@cache
def definition_of(record: Model) -> type[LatticeModel]:
    try:
        definition = resolve(record.definition)
        require_sound(record.name, definition)
    except Exception as error:
        raise BackendError(f"model {record.name!r} cannot be used: {describe(error)}") from error
    return definition


def find_model(name: str) -> type[LatticeModel]:
    if name not in registry().models:
        raise InputError(unknown("model", name, registry().models))
    return definition_of(registry().models[name])


def stored_model(name: str) -> type[LatticeModel]:
    """Find the model that a stored result names, which may have come from a plugin."""
    if name not in registry().models:
        raise InputError(
            f"the samples are of the model {name!r}: install its plugin, or give that as --plugin"
        )
    return find_model(name)


def checked_point(model: type[Point], shape: Shape, parameters: dict[str, float]) -> Point:
    """Make one point of a model from a user's values, and put any mistake in one line."""
    try:
        return model(shape=shape, **parameters)
    except ValidationError as failure:
        raise InputError(explain(failure.errors()[0], {})) from None


def model_at(name: str, shape: Shape, **parameters: float) -> Any:
    """Return one point of the model with this name."""
    return find_model(name)(shape=shape, **parameters)


def usable_models() -> list[type[LatticeModel]]:
    """Return every registered model. One that is faulty stops no other, and says why when it is chosen."""
    found = []
    for record in registry().models.values():
        try:
            found.append(definition_of(record))
        except BackendError as error:
            log.debug("%s", error)
    return found
