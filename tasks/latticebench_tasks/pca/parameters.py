"""The options of `pca`, and the sizes that decide its method."""

from typing import ClassVar

from pydantic import Field

from latticebench_tasks.source import DataParameters

GRAM_SITES = 4096  # Beyond this no sites-by-sites matrix is formed.
CHUNK_BYTES = 2**25
KEPT_BYTES = 2**30  # Up to this much stays open between the passes of the matrix-free method.


class PcaParameters(DataParameters):
    scan: ClassVar = {"size": "20,30,40", "temperature": "2.0:2.8:0.02"}

    components: int = Field(
        default=10, ge=1, le=GRAM_SITES, description="How many leading components to find."
    )
