"""The options of `pca`, and the sizes that decide its method."""

from typing import ClassVar

from pydantic import Field

from latticebench import InputError
from latticebench.analysis import DataParameters
from latticebench.sampling.model import LatticeModel
from latticebench.sampling.sites import Angles

GRAM_SITES = 4096  # Beyond this no sites-by-sites matrix is formed.
CHUNK_BYTES = 2**25
KEPT_BYTES = 2**30  # Up to this much stays open between the passes of the matrix-free method.


class PcaParameters(DataParameters):
    scan: ClassVar = {"size": "20,30,40", "temperature": "2.0:2.8:0.02"}

    components: int = Field(
        default=10, ge=1, le=GRAM_SITES, description="How many leading components to find."
    )
    squared: bool = Field(
        default=False, description="Square each value first: for spins of -1, 0 and +1, the occupancy."
    )

    def require_squares(self, model: type[LatticeModel]) -> None:
        if self.squared and (model.site.planes == 1 or isinstance(model.site, Angles)):
            raise InputError(
                f"--squared needs spins that can be 0, or real values: {model.name} spins all square to 1"
            )

    def check(self) -> None:
        super().check()
        if self.data is None:
            self.require_squares(self.definition)
