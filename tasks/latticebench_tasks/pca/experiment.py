"""Principal components of each size, over all its temperatures.

Hu, Singh and Scalettar, arXiv 1704.00080, as section 3 of Luo's essay reviews it.
"""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Outcome, Rule
from latticebench.matrix import MATRIX
from latticebench.sampling import bits
from latticebench.spins import storage
from latticebench.spins.catalogue import MODELS
from latticebench_tasks.pca.parameters import CHUNK_BYTES, GRAM_SITES, KEPT_BYTES, PcaParameters
from latticebench_tasks.sample.parameters import scanned
from latticebench_tasks.shared.source import Analysis, Extent, by_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

ROUNDING = 1e-8  # A hundred times the tolerance that the eigenvalues are asked for.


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
        rules = super().agreement(params, same_stream)
        # A single one of several degenerate components is any direction among them.
        rules |= {"projections.p[2-9]": "ignored", "projections.p10": "ignored"}
        if params.model not in (None, "ising"):
            rules["projections.*"] = "ignored"
        if rules.get("ensemble") == "identical" or params.data is not None:
            rules |= dict.fromkeys(["spectrum.*", "peaks.*", "critical_*"], "rounding")
        return rules

    def inspect(self, params: PcaParameters, blocks: list["Block"]) -> None:
        for block in blocks:
            if block.kind or block.spins:
                params.suit(block.kind or "ising")
        for size, same in by_size(blocks).items():
            if len({(block.spins, block.coupling, block.biquadratic) for block in same}) > 1:
                raise InputError(f"the data of size {size} mix spins with real values, or several couplings")
            if sum(block.samples for block in same) < 2:
                raise InputError(f"PCA needs two samples or more, and there is one of size {size}")

    def memory(self, params: PcaParameters, extents: list[Extent]) -> int:
        count, model = max(params.components, 5), params.model if params.data is None else self.given[0].kind
        planes = storage.planes(model) if model in MODELS else 1
        extents = [extent._replace(sites=extent.sites * (1 if planes else 2)) for extent in extents]

        def working(sites: int, _: int, samples: int) -> int:
            rows = samples * (planes * bits.packed_size(sites) or 8 * sites)
            lanczos = 8 * sites * (4 * count + 40) + min(rows, KEPT_BYTES)
            return (
                4 * CHUNK_BYTES
                + 16 * samples * min(count, sites)
                + (24 * max(planes, 1) * sites**2 if sites <= GRAM_SITES else lanczos)
            )

        kept = sum(8 * min(count, extent.sites) * (extent.samples + extent.sites) for extent in extents)
        return kept + max(working(*extent) for extent in extents)

    def analyse(self, params: PcaParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.pca import blume_capel, findings, tables
        from latticebench_tasks.pca.decomposition import Data, decompose

        self.inspect(params, blocks)
        rows: list[dict[str, Any]] = []
        arrays: dict[str, Any] = {}
        spectra, checks, count, kind = [], [], params.components, blocks[0].kind
        alarm = FALSE_ALARM_RATE / len(by_size(blocks))
        for size, same in by_size(blocks).items():
            context.progress.begin(f"Finding the components of {size}x{size}")
            data = Data(same, context.kernels[MATRIX], context.threads, params.squared)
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
            checks += findings.of_components(same, found, params.squared, alarm)
            given_order = np.argsort(
                np.concatenate([part.positions for b in same for part in b.parts]), kind="stable"
            )
            arrays |= {
                f"mean_{size}": found.mean.reshape(data.shape),
                f"weights_{size}": found.weights[:count].reshape(-1, *data.shape),
                f"projections_{size}": found.projections[:count].T[given_order],
            }
            for name in "temperature", *["crystal_field"] * (same[0].crystal_field is not None):
                values = np.array([getattr(block, name) for block in same], float)
                arrays[f"{name}_{size}"] = values.repeat([block.samples for block in same])[given_order]
        projections = pd.DataFrame(rows).assign(coupling=blocks[0].coupling)
        verdicts: list[Check] = []
        axis, peaks, critical = scanned(projections), pd.DataFrame(), None
        if kind:
            projections.insert(0, "model", kind)
        if kind == "blume-capel" and not params.squared:
            critical, verdicts = blume_capel.transition(projections, axis, context.seed, FALSE_ALARM_RATE)
        elif not kind:
            peaks, critical, verdict = tables.transition(projections, context.seed)
            verdicts = [verdict]
        sought = "transition" if kind else "extrapolated Tc"
        notes = [f"No {sought}: {verdicts[0].detail}."] if verdicts and not critical else []
        shown = [check for check in checks + verdicts if kind and check.status == Status.PASS]
        notes += [f"Found: {c.name}: {c.detail}." for c in shown if not c.name.startswith("eigenvectors")]
        return Outcome(
            {"spectrum": pd.concat(spectra, ignore_index=True), "projections": projections}
            | ({"peaks": peaks} if len(peaks) else {}),
            checks + verdicts,
            {f"critical_{axis}": critical} if critical else {},
            arrays={"components": arrays},
            notes=notes,
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.pca import figures

        return {
            "spectrum": figures.draw_spectrum(result.tables["spectrum"]),
            "weights": figures.draw_weights(result.tables["spectrum"], result.arrays["components"]),
            "transition": figures.draw_transition(result),
        }
