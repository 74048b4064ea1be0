"""The phi^4 theory: with uniform couplings as the model `phi4`, and with any others as `GeneralPhi4`."""

import math
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from latticebench.phi4.action import Action
from latticebench.phi4.model import FieldModel
from latticebench.sampling.lattice import SHORTEST_SIDE, Shape
from latticebench.sampling.model import Series, Slope

MOST_GAUSSIAN_SITES = 4096


class Phi4Theory(FieldModel):
    """What holds for any couplings."""

    name = "phi4"
    title = "phi^4 theory"

    def with_action(self, action: Action) -> "GeneralPhi4":
        return GeneralPhi4.of(action)

    def identities(self, configurations: NDArray[Any]) -> Series:
        """Integrating by parts gives <f dS/dphi_i> = <df/dphi_i> for any f. Each is summed over sites."""
        action, fields = self.action, self.flat(configurations)
        gradient, mean = action.gradient(fields), action.site_mean
        virial, linked = fields * gradient, gradient * (fields @ action.hopping)
        edge = np.ones(self.shape)
        edge[1:-1, 1:-1] = 0
        residuals = {
            "1": gradient @ mean,
            "phi": virial @ mean - 1,
            "phi^3": (fields * fields * (virial - 3)) @ mean,
            "the neighbours": linked @ mean,
            "the neighbours at the edge": linked @ edge.ravel() / edge.sum(),
            "m": self.sites * (fields @ mean) * (gradient @ mean) - 1,
        }
        return {f"Schwinger-Dyson identity for {f}": values for f, values in residuals.items()}

    def exact_values(self) -> dict[str, float]:
        return {name: value for name, value in gaussian_values(self.action).items() if name != "log_z"}

    def log_partition_function(self) -> float | None:
        return gaussian_values(self.action).get("log_z")


class Phi4(Phi4Theory):
    """S = sum (grad phi)^2 / 2 + mu^2 phi^2 / 2 + lambda phi^4 / 4. The defaults are critical."""

    scan: ClassVar = {"size": "8,16", "mass_squared": "-1.3:-0.6:0.05"}
    slopes: ClassVar = {"mass_squared": Slope("phi_squared", 0.5)}

    mass_squared: float = Field(default=-0.9515, title="mu^2", description="mu^2, with kappa = 1.")
    quartic: float = Field(default=0.7, title="lambda", description="lambda, of the term lambda phi^4 / 4.")

    @model_validator(mode="after")
    def _normalisable(self) -> Self:
        """The uniform mode decides, and the smallest lattice has it too."""
        uniform_action((SHORTEST_SIDE,) * 2, self.mass_squared, self.quartic).require_normalisable()
        return self

    @property
    def action(self) -> Action:
        return uniform_action(self.shape, self.mass_squared, self.quartic)

    @classmethod
    def validation_points(cls) -> dict[str, list[Self]]:
        return {"hybrid": [cls(shape=(4, 4)), cls(shape=(4, 4), mass_squared=0.5, quartic=0)]}


class GeneralPhi4(Phi4Theory):
    """The theory with a coupling of its own on every link and site, which has no parameters to scan."""

    couplings: Any = Field(exclude=True)

    @classmethod
    def of(cls, action: Action) -> Self:
        return cls(shape=action.a.shape, couplings=action)

    @property
    def action(self) -> Action:
        return self.couplings


@lru_cache(maxsize=4)
def uniform_action(shape: Shape, mass_squared: float, quartic: float) -> Action:
    """An action is large, so a long scan keeps only those of the points in hand."""
    return Action.uniform(shape, w=1, a=(mass_squared + 4) / 2, b=quartic / 4)


@lru_cache(maxsize=1)
def gaussian_values(action: Action) -> dict[str, float]:
    """Return the closed form where b = 0, and otherwise nothing."""
    if action.b.any() or action.sites > MOST_GAUSSIAN_SITES:
        return {}
    form, r = action.quadratic_form().toarray(), action.r.ravel()
    covariance = np.linalg.inv(form)
    mean = -covariance @ r
    return {
        "energy": 0.5 + mean @ r / (2 * action.sites),
        "phi_squared": (np.trace(covariance) + mean @ mean) / action.sites,
        "magnetization_squared": covariance.mean() + mean.mean() ** 2,
        "log_z": (action.sites * math.log(2 * math.pi) - np.linalg.slogdet(form)[1] - mean @ r) / 2,
    }
