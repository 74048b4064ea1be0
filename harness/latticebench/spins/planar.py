"""What the XY kernel can sample: unit vectors in the plane, with H = -J sum cos over nearest neighbours."""

from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import Field

from latticebench.sampling import stream
from latticebench.sampling.model import LatticeModel, Series
from latticebench.sampling.sites import Angles
from latticebench.spins import XY_SAMPLE


class PlanarModel(LatticeModel):
    """The part of the XY model that its kernel needs. The kernel keeps vectors, and not angles."""

    kernel: ClassVar[str] = XY_SAMPLE
    algorithms: ClassVar[tuple[str, ...]] = ("metropolis", "hybrid")
    site: ClassVar[Angles] = Angles()

    coupling: float = Field(default=1.0, title="J", description="J, antiferromagnetic if negative.")

    @abstractmethod
    def start(self, key: stream.Key, chains: int) -> NDArray[Any]:
        """Return the float32 angles[chain, site] from which chains start."""

    @abstractmethod
    def measure_vectors(self, vectors: NDArray[Any]) -> Series:
        """Return what `measure` does, for vectors[sample, (cos, sin), site]."""
