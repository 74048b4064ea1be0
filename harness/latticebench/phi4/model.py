"""What the phi^4 kernel can sample: real fields with an `Action`."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from latticebench.phi4 import FIELD_SAMPLE
from latticebench.phi4.action import Action
from latticebench.sampling import stream
from latticebench.sampling.lattice import Offset
from latticebench.sampling.model import LatticeModel, Series, in_pieces
from latticebench.sampling.sites import Reals
from latticebench.statistics.autocorrelation import Floats


class FieldModel(LatticeModel):
    """The part of a field theory that its kernel needs. Its energy is the action, at a temperature of 1."""

    kernel: ClassVar[str] = FIELD_SAMPLE
    algorithms: ClassVar[tuple[str, ...]] = ("hybrid",)
    site: ClassVar[Reals] = Reals()
    energy_name: ClassVar[str] = "action"

    temperature: float = Field(default=1.0, ge=1, le=1, exclude=True)

    @property
    @abstractmethod
    def action(self) -> Action:
        """The couplings on every link and site."""

    @abstractmethod
    def with_action(self, action: Action) -> "FieldModel":
        """Return the same theory with other couplings."""

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return self.action.lattice.offsets

    def key(self, seed: int, label: str = "") -> stream.Key:
        return stream.derive_key(seed, self.name, self.action.digest, label)

    def identity(self) -> dict[str, str]:
        return {"action": self.action.digest}

    def flat(self, fields: NDArray[Any]) -> Floats:
        """Turn fields[sample, *shape] into float64[sample, site], which is what an `Action` takes."""
        return fields.reshape(-1, self.sites).astype(np.float64, copy=False)

    def energy(self, configurations: NDArray[Any]) -> Floats:
        return self.action(self.flat(configurations))

    def gradient(self, fields: NDArray[Any]) -> Floats:
        """Return the derivative of the action by the field at each site."""
        return self.action.gradient(self.flat(fields)).reshape(fields.shape)

    def order(self, configurations: NDArray[Any]) -> Floats:
        return self.flat(configurations) @ self.action.site_mean

    @property
    def extra_observables(self) -> tuple[str, ...]:
        return ("phi_squared",)

    def measure(self, configurations: NDArray[Any]) -> Series:
        return in_pieces(self._measure_few, configurations)

    def _measure_few(self, configurations: NDArray[Any]) -> Series:
        action, fields = self.action, self.flat(configurations)
        return {
            "energy": action(fields) / action.sites,
            "phi_squared": (fields * fields) @ action.site_mean,
            "magnetization": fields @ action.site_mean,
        }

    def watched(self, series: Series) -> Series:
        """With a linear term the sign of the field matters, and is slow."""
        return super().watched(series) if self.action.reversible else series
