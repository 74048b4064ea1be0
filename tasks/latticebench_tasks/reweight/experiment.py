"""Reweight each size to the targets, and with several sizes find the critical point."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from latticebench import InputError
from latticebench.checks import Check, Status
from latticebench.experiment import Context, Outcome
from latticebench.parameters import Scan, scan_field
from latticebench_tasks.sample.parameters import Temperature
from latticebench_tasks.source import Analysis, DataParameters, Extent, by_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block


class ReweightParameters(DataParameters):
    scan: ClassVar = {"size": "16,32,64", "temperature": "2.2:2.36:0.02"}

    targets: Scan[Temperature] | None = scan_field(
        None, "Temperatures to reweight to. Default: across the data's."
    )


class Reweight(Analysis):
    parameters = ReweightParameters
    reads_configurations = False
    headline: ClassVar = {
        "reweighted": [
            "size",
            "temperature",
            "energy",
            "abs_magnetization",
            "specific_heat",
            "binder",
            "ess",
            "trusted",
        ]
    }

    def inspect(self, params: ReweightParameters, blocks: list["Block"]) -> None:
        if len({block.model.coupling for block in blocks}) > 1:
            raise InputError("the data have several couplings, and reweighting changes only the temperature")

    def memory(self, params: ReweightParameters, extents: list[Extent]) -> int:
        # About 12 kB for each distinct energy and each target, from the 64 blocks of the jackknife.
        levels = [
            min(extent.samples, extent.sites, 8 * extent.blocks * int(extent.sites**0.5))
            for extent in extents
        ]
        per_size = [
            48 * e.samples + (12_000 + 32 * e.blocks) * n for e, n in zip(extents, levels, strict=True)
        ]
        return sum(per_size) + 12_000 * len(params.targets or ())

    def analyse(self, params: ReweightParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.reweight import scaling, tables
        from latticebench_tasks.reweight.histograms import Histograms, Source, overlapping_runs

        context.progress.begin("Reweighting")
        sources = {size: [Source.of(block) for block in same] for size, same in by_size(blocks).items()}
        runs = {size: [Histograms(run) for run in overlapping_runs(same)] for size, same in sources.items()}
        everything = [source for same in sources.values() for source in same]
        targets = np.array(params.targets) if params.targets else tables.default_targets(everything)
        parts, checks, notes = [], [], []
        for size, own in runs.items():
            parts.append(table := tables.reweighted(own, targets))
            detail = f"{table.trusted.sum()} of {len(table)} targets are trusted"
            if not all(run.converged for run in own):
                detail += "; the free energies did not converge"
            elif not table.trusted.all():
                detail += "; the others need samples nearer to them, or more independent samples"
            checks.append(
                Check(
                    f"overlap, {size}x{size}",
                    Status.PASS if table.trusted.any() else Status.INCONCLUSIVE,
                    detail,
                )
            )
            if table.trusted.any() and not table.trusted.all():
                notes.append(f"L = {size}: {detail}.")
            if len(own) > 1:
                gaps = ", ".join(f"{run.model.temperature:g}" for run in own[1:])
                notes.append(
                    f"L = {size}: T = {gaps} overlaps no colder samples, so free energies start afresh there."
                )
        try:
            metrics = scaling.critical_point(runs)
        except scaling.NoCrossingError as reason:
            metrics = {}
            notes.append(f"No Tc or exponents: {reason}.")
        return Outcome({"reweighted": pd.concat(parts, ignore_index=True)}, checks, metrics, notes=notes)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.reweight.figure import draw_reweighted

        return {"reweighted": draw_reweighted(result)}
