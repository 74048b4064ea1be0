"""Principal components of each size, over all its points.

Hu, Singh and Scalettar, arXiv 1704.00080, as section 3 of Luo's essay reviews it.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from latticebench import InputError
from latticebench.analysis import Analysis, Extent
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Outcome, Rule
from latticebench.matrix import MATRIX
from latticebench.sampling.lattice import spelled
from latticebench_tasks.pca.parameters import CHUNK_BYTES, GRAM_SITES, KEPT_BYTES, PcaParameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block
    from latticebench_tasks.pca.tables import Decomposed

ROUNDING = 1e-8  # A hundred times the tolerance that the eigenvalues are asked for.


def check_eigenvectors(decomposed: "Decomposed") -> Check:
    residual = decomposed.components.residual
    return Check(
        f"eigenvectors, {spelled(decomposed.shape)}",
        Status.PASS if residual < ROUNDING else Status.FAIL,
        f"the projections' covariance is the eigenvalues' to {residual:.1g}",
    )


class Pca(Analysis):
    parameters = PcaParameters
    threaded_algebra = True
    kernels = (MATRIX,)
    headline: ClassVar = {
        "spectrum": ["size", "component", "explained_variance_ratio"],
        "peaks": ["size", "peak_temperature"],
    }
    captions: ClassVar = {
        "spectrum": "The share of the variance in each leading component: an order parameter stands out.",
        "weights": "The leading weight vectors on the lattice: Fourier modes, by translation symmetry.",
        "transition": "The samples on the first two components, those components across the scan, "
        "and the transition if they place one.",
    }

    def agreement(self, params: Any, same_stream: bool) -> dict[str, Rule]:
        from latticebench_tasks.pca.hu_singh_scalettar import findings_for

        rules = super().agreement(params, same_stream)
        # A single one of several degenerate components is any direction among them.
        rules |= {"projections.p[2-9]": "ignored", "projections.p10": "ignored"}
        if not findings_for(params.model).unique_first:
            rules["projections.*"] = "ignored"
        if rules.get("ensemble") == "identical" or params.data is not None:
            rules |= dict.fromkeys(["spectrum.*", "peaks.*", "critical_*"], "rounding")
        return rules

    def inspect(self, params: PcaParameters, blocks: list["Block"]) -> None:
        from latticebench.data.blocks import by_size

        for block in blocks:
            if block.definition:
                params.require_squares(block.definition)
        for size, same in by_size(blocks).items():
            if len({block.site for block in same}) > 1:
                raise InputError(f"the data of size {size} mix spins with real values")
            if sum(block.samples for block in same) < 2:
                raise InputError(f"PCA needs two samples or more, and there is one of size {size}")

    def memory(self, params: PcaParameters, extents: list[Extent]) -> int:
        count = max(params.components, 5)
        kept, working = 0, 0
        for site, sites, _, samples in extents:
            features = sites * site.component_count
            row_bytes = site.row_bytes(sites) if site.discrete else 8 * features
            if features <= GRAM_SITES:
                solver = 24 * max(site.planes, 1) * features**2
            else:
                solver = 8 * features * (4 * count + 40) + min(samples * row_bytes, KEPT_BYTES)
            kept += 8 * min(count, features) * (samples + features)
            working = max(working, 4 * CHUNK_BYTES + 16 * samples * min(count, features) + solver)
        return kept + working

    def analyse(self, params: PcaParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench.analysis.scan import shown_parameters
        from latticebench.data.blocks import by_size
        from latticebench_tasks.pca import tables
        from latticebench_tasks.pca.decomposition import Data, decompose
        from latticebench_tasks.pca.hu_singh_scalettar import findings_for
        from latticebench_tasks.shared.scans import ScanTable

        count, sizes = params.components, by_size(blocks)
        findings = findings_for(blocks[0].definition.name if blocks[0].definition else None)
        results, checks = [], []
        found: list[Check] = []
        for same in sizes.values():
            context.progress.begin(f"Finding the components of {spelled(same[0].shape)}")
            data = Data(same, context.kernels[MATRIX], context.threads, params.squared)
            components = decompose(data, min(max(count, tables.SUBSPACE.stop), data.sites, data.samples))
            decomposed = tables.Decomposed(same, components, params.squared)
            results.append((decomposed, data.shape))
            checks.append(check_eigenvectors(decomposed))
            if len(components.variances) >= 3:
                found += findings.components(decomposed, FALSE_ALARM_RATE / len(sizes))

        rows = [
            row for decomposed, _ in results for row in tables.averages(decomposed, count, findings.paired)
        ]
        scan = ScanTable(pd.DataFrame(rows))
        spectrum = pd.concat(
            [tables.spectrum(decomposed, count) for decomposed, _ in results], ignore_index=True
        )
        arrays: dict[str, Any] = {}
        for decomposed, weight_shape in results:
            arrays |= tables.arrays(decomposed, count, weight_shape, shown_parameters(scan.model, scan.table))
        # The paper's transitions are those of the spins themselves.
        of_spins = not (params.squared and blocks[0].site.discrete)
        placed = (
            findings.transition(scan, context.seed) if findings.transition and of_spins else Outcome({}, [])
        )
        return replace(
            placed,
            tables={"spectrum": spectrum, "projections": scan.table} | placed.tables,
            checks=checks + found + placed.checks,
            arrays={"components": arrays},
            notes=placed.notes + tables.found_notes(found),
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.pca import figures

        return {
            "spectrum": figures.draw_spectrum(result.tables["spectrum"]),
            "weights": figures.draw_weights(result.tables["spectrum"], result.arrays["components"]),
            "transition": figures.draw_transition(result),
        }
