"""Reweight each size to the targets, and with several sizes find the critical point."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench import InputError
from latticebench.checks import Check, Status
from latticebench.experiment import Context, Outcome
from latticebench_tasks.reweight.parameters import BINS, ReweightParameters
from latticebench_tasks.shared.source import Analysis, Extent, by_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block


def axis_of(params: ReweightParameters, blocks: list["Block"]) -> str:
    return params.axis(len({b.temperature for b in blocks}), len({b.crystal_field for b in blocks} - {None}))


class Reweight(Analysis):
    parameters = ReweightParameters
    reads_configurations = False
    headline: ClassVar = {
        "reweighted": [
            "size",
            "temperature",
            "crystal_field",
            "energy",
            "abs_magnetization",
            "specific_heat",
            "binder",
            "ess",
            "trusted",
        ]
    }
    captions: ClassVar = {
        "reweighted": "Observables reweighted between the sampled temperatures, where trusted."
    }

    def inspect(self, params: ReweightParameters, blocks: list["Block"]) -> None:
        if (
            len(
                {
                    ((block.point if block.kind else block.model).coupling, block.biquadratic)
                    for block in blocks
                }
            )
            > 1
        ):
            raise InputError("the data have several couplings, and reweighting does not change those")
        axis_of(params, blocks)

    def memory(self, params: ReweightParameters, extents: list[Extent]) -> int:
        # About 12 kB for each distinct energy and each target, from the 64 blocks of the jackknife.
        other = params.model != "ising" if params.data is None else self.given[0].kind
        levels = [
            2 * min(extent.samples, BINS * extent.blocks)
            if other
            else min(extent.samples, extent.sites, 8 * extent.blocks * int(extent.sites**0.5))
            for extent in extents
        ]
        per_size = [
            (96 if other else 56) * e.samples + (12_000 + 32 * e.blocks) * n
            for e, n in zip(extents, levels, strict=True)
        ]
        return sum(per_size) + 12_000 * len(params.targets or ())

    def analyse(self, params: ReweightParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench.spins.model import SYMBOLS
        from latticebench_tasks.reweight import scaling, tables
        from latticebench_tasks.reweight.histograms import Source, overlapping_runs
        from latticebench_tasks.reweight.ising import IsingHistograms, ising_source
        from latticebench_tasks.reweight.models import ModelHistograms, model_source

        context.progress.begin("Reweighting")
        axis, kind = axis_of(params, blocks), blocks[0].kind
        held = "crystal_field" if axis == "temperature" else "temperature"
        sources: dict[tuple[int, float | None], list[Source]] = {}
        for block in (block for same in by_size(blocks).values() for block in same):
            source = model_source(block, axis) if kind else ising_source(block)
            sources.setdefault((block.size, getattr(block, held)), []).append(source)
        runs: dict[tuple[int, float | None], list[Any]] = {
            key: [
                ModelHistograms(run, axis) if kind else IsingHistograms(run) for run in overlapping_runs(same)
            ]
            for key, same in sources.items()
        }
        everything = [source for same in sources.values() for source in same]
        targets = np.array(params.targets) if params.targets else tables.default_targets(everything, axis)
        parts, checks, notes = [], [], []
        for (size, value), own in runs.items():
            where = "" if value is None else f", {SYMBOLS[held]} = {value:g}"
            parts.append(table := tables.reweighted(own, targets))
            detail = f"{table.trusted.sum()} of {len(table)} targets are trusted"
            if not all(run.converged for run in own):
                detail += "; the free energies did not converge"
            elif not table.trusted.all():
                detail += "; the others need samples nearer to them, or more independent samples"
            checks.append(
                Check(
                    f"overlap, {size}x{size}{where}",
                    Status.PASS if table.trusted.any() else Status.INCONCLUSIVE,
                    detail,
                )
            )
            if table.trusted.any() and not table.trusted.all():
                notes.append(f"L = {size}{where}: {detail}.")
            if len(own) > 1:
                gaps = ", ".join(f"{run.first:g}" for run in own[1:])
                below = "colder samples" if axis == "temperature" else "samples below it"
                gap = f"{SYMBOLS[axis]} = {gaps} overlaps no {below}"
                notes.append(f"L = {size}{where}: {gap}, so free energies start afresh there.")
        try:
            metrics = {} if kind else scaling.critical_point({size: own for (size, _), own in runs.items()})
        except scaling.NoCrossingError as reason:
            metrics = {}
            notes.append(f"No Tc or exponents: {reason}.")
        return Outcome({"reweighted": pd.concat(parts, ignore_index=True)}, checks, metrics, notes=notes)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.reweight.figure import draw_reweighted

        return {"reweighted": draw_reweighted(result)}
