"""The options that name a phi^4 action."""

import os
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer

from latticebench import InputError
from latticebench.parameters import Parameters
from latticebench_tasks.shared.source import file_field, spell

if TYPE_CHECKING:
    from latticebench.phi4.action import Action

CRITICAL = {"mass_squared": -0.9515, "quartic": 0.7}
COUPLINGS_FILE = "couplings.npz"
MAX_FIELD_SIDE = 4096

Couplings = Annotated[Any, PlainSerializer(spell)]


def couplings_input(given: Any) -> list[Any]:
    """For `Parameters.inputs`: the file, or the arrays."""
    if isinstance(given, str | os.PathLike):
        return [os.path.join(given, COUPLINGS_FILE) if os.path.isdir(given) else given]  # noqa: PTH112, PTH118
    return [] if given is None else list(load_action(given).arrays().values())


def load_action(given: Any) -> "Action":
    """From couplings.npz, the folder or result of a fit, or a dictionary of arrays."""
    from latticebench.data.files import ArrayFile, reading
    from latticebench.phi4.action import Action

    if not isinstance(given, str | os.PathLike):
        with reading("the couplings"):
            action = Action.from_arrays(getattr(given, "arrays", {}).get("couplings", given))
    else:
        path = ArrayFile.of(*couplings_input(given)).path
        with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            action = Action.from_arrays(archive)
    return action.require_normalisable()


def require_size(action: "Action", size: int) -> "Action":
    if action.a.shape != (size, size):
        sides = " x ".join(map(str, dict.fromkeys(action.a.shape)))
        raise InputError(f"the couplings are of size {sides}, and not {size}")
    return action


class ActionOptions(Parameters):
    mass_squared: float | None = Field(default=None, description="mu^2, with kappa = 1. Default: -0.9515.")
    quartic: float | None = Field(default=None, description="lambda. Default: 0.7, which is critical.")
    couplings: Couplings = file_field("FILE", "couplings.npz, or the folder of a fit, instead of those two.")

    def action(self, size: int | None, defaults: dict[str, Any] = CRITICAL) -> "Action":
        from latticebench.phi4.action import Action

        given = {name: value for name in CRITICAL if (value := getattr(self, name)) is not None}
        if self.couplings is None:
            return Action.physical(size or 16, **defaults | given).require_normalisable()
        if given:
            raise InputError("give either --couplings, or --mass-squared and --quartic")
        action = load_action(self.couplings)
        return action if size is None else require_size(action, size)


class TargetOptions(Parameters):
    """Equation 11: A = g1 sum_nn phi phi + g2 sum phi^2 + g3 sum phi^4 + g4 sum_diagonal phi phi."""

    size: int = Field(default=4, ge=3, le=32, description="The side of the lattice.")
    g1: float = Field(default=-1.0, description="Of the products of nearest neighbours.")
    g2: float = Field(default=1.52425, description="Of phi^2.")
    g3: float = Field(default=0.175, description="Of phi^4.")

    def target_action(self, g4: float, size: int | None = None) -> "Action":
        from latticebench.phi4.action import Action

        return Action.uniform(size or self.size, -self.g1, self.g2, self.g3, -g4).require_normalisable()
