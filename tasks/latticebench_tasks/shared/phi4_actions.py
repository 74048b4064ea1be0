"""The options that name a phi^4 action."""

import os
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer

from latticebench import InputError
from latticebench.analysis.data_options import spell
from latticebench.parameters import Parameters
from latticebench.phi4.action import Action
from latticebench.sampling.lattice import Shape

COUPLINGS_FILE = "couplings.npz"

Couplings = Annotated[Any, PlainSerializer(spell)]


def couplings_input(given: Any) -> list[Any]:
    """Return what `Parameters.inputs` lists for some couplings: their file, or their arrays."""
    if given is None:
        return []
    if not isinstance(given, str | os.PathLike):
        return list(load_action(given).arrays().values())
    return [os.path.join(given, COUPLINGS_FILE) if os.path.isdir(given) else given]  # noqa: PTH112, PTH118


def load_action(given: Any) -> Action:
    """Read an action from couplings.npz, the folder or result of a fit, or a dictionary of arrays."""
    from latticebench.data.files import ArrayFile, reading

    if isinstance(given, str | os.PathLike):
        path = ArrayFile.of(*couplings_input(given)).path
        with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            action = Action.from_arrays(archive)
    else:
        with reading("the couplings"):
            action = Action.from_arrays(getattr(given, "arrays", {}).get("couplings", given))
    return action.require_normalisable()


def require_shape(action: Action, shape: Shape) -> Action:
    def size(sides: Shape) -> str:
        return " x ".join(map(str, dict.fromkeys(sides)))

    if action.a.shape != shape:
        raise InputError(f"the couplings are of size {size(action.a.shape)}, and not {size(shape)}")
    return action


def require_one_action(couplings: Any, parameters: dict[str, Any]) -> None:
    if couplings is not None and parameters:
        raise InputError("give either --couplings, or --mass-squared and --quartic")


class TargetOptions(Parameters):
    """Equation 11 is A = g1 sum_nn phi phi + g2 sum phi^2 + g3 sum phi^4 + g4 sum_diag phi phi."""

    size: int = Field(default=4, ge=3, le=32, description="The side of the lattice.")
    g1: float = Field(default=-1.0, description="Of the products of nearest neighbours.")
    g2: float = Field(default=1.52425, description="Of phi^2.")
    g3: float = Field(default=0.175, description="Of phi^4.")

    def target_action(self, g4: float, size: int | None = None) -> Action:
        side = size or self.size
        return Action.uniform((side, side), -self.g1, self.g2, self.g3, -g4).require_normalisable()
