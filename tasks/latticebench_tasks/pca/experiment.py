"""Principal components of each size, over all its temperatures.

Hu, Singh and Scalettar, arXiv 1704.00080, as section 3 of Luo's essay reviews it.
"""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench import InputError, bits
from latticebench.checks import Check, Status
from latticebench.experiment import Context, Outcome
from latticebench.matrix import MATRIX
from latticebench_tasks.pca.parameters import CHUNK_BYTES, GRAM_SITES, KEPT_BYTES, PcaParameters
from latticebench_tasks.source import Analysis, Extent, by_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

ROUNDING = 1e-8  # A hundred times the tolerance that the eigenvalues are asked for.


class Pca(Analysis):
    parameters = PcaParameters
    kernels = (MATRIX,)
    headline: ClassVar = {
        "spectrum": ["size", "component", "explained_variance_ratio"],
        "peaks": ["size", "peak_temperature"],
    }

    def inspect(self, params: PcaParameters, blocks: list["Block"]) -> None:
        for size, same in by_size(blocks).items():
            if len({(block.spins, block.coupling) for block in same}) > 1:
                raise InputError(f"the data of size {size} mix spins with real values, or several couplings")
            if sum(block.samples for block in same) < 2:
                raise InputError(f"PCA needs two samples or more, and there is one of size {size}")

    def memory(self, params: PcaParameters, extents: list[Extent]) -> int:
        count = max(params.components, 5)

        def working(sites: int, _: int, samples: int) -> int:
            lanczos = 8 * sites * (4 * count + 40) + min(samples * bits.packed_size(sites), KEPT_BYTES)
            return (
                4 * CHUNK_BYTES
                + 16 * samples * min(count, sites)
                + (24 * sites**2 if sites <= GRAM_SITES else lanczos)
            )

        kept = sum(8 * min(count, extent.sites) * (extent.samples + extent.sites) for extent in extents)
        return kept + max(working(*extent) for extent in extents)

    def analyse(self, params: PcaParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.pca import tables
        from latticebench_tasks.pca.decomposition import Data, decompose

        self.inspect(params, blocks)
        rows: list[dict[str, Any]] = []
        arrays: dict[str, Any] = {}
        spectra, checks, count = [], [], params.components
        for size, same in by_size(blocks).items():
            context.progress.begin(f"Finding the components of {size}x{size}")
            data = Data(same, context.kernels[MATRIX], context.threads)
            found = decompose(data, min(max(count, tables.SUBSPACE.stop), data.sites, data.samples))
            spectra.append(tables.spectrum(size, found, count))
            rows += tables.averages(same, found, count)
            detail = f"the projections' covariance is the eigenvalues' to {found.residual:.1g}"
            checks.append(
                Check(
                    f"eigenvectors, {size}x{size}",
                    Status.PASS if found.residual < ROUNDING else Status.FAIL,
                    detail,
                )
            )
            given_order = np.argsort(
                np.concatenate([part.positions for b in same for part in b.parts]), kind="stable"
            )
            temperatures = np.repeat([b.temperature or np.nan for b in same], [b.samples for b in same])
            arrays |= {
                f"mean_{size}": found.mean.reshape(size, size),
                f"weights_{size}": found.weights[:count].reshape(-1, size, size),
                f"projections_{size}": found.projections[:count].T[given_order],
                f"temperature_{size}": temperatures[given_order],
            }
        projections = pd.DataFrame(rows).assign(coupling=blocks[0].coupling)
        peaks, critical, verdict = tables.transition(projections, context.seed)
        return Outcome(
            {"spectrum": pd.concat(spectra, ignore_index=True), "projections": projections}
            | ({"peaks": peaks} if len(peaks) else {}),
            [*checks, verdict],
            {"critical_temperature": critical} if critical else {},
            arrays={"components": arrays},
            notes=[] if critical else [f"No extrapolated Tc: {verdict.detail}."],
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.pca import figures

        return {
            "spectrum": figures.draw_spectrum(result.tables["spectrum"]),
            "weights": figures.draw_weights(result.tables["spectrum"], result.arrays["components"]),
            "transition": figures.draw_transition(result),
        }
