"""Reweight each size to the targets, and with several sizes find the critical point."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench.analysis import Analysis, Extent
from latticebench.analysis.scan import shown_parameters
from latticebench.checks import Check, Status
from latticebench.experiment import Context, Outcome
from latticebench.sampling.lattice import spelled
from latticebench_tasks.reweight.parameters import ReweightParameters, levels_in_all, levels_of_a_source

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block
    from latticebench_tasks.reweight.histograms import Histograms

SHOWN = ["energy", "abs_magnetization", "specific_heat", "binder", "ess", "trusted"]
LEVEL_BYTES = 12_000  # For each level and each target, from the 64 blocks of the jackknife.


def axis_of(params: ReweightParameters, blocks: list["Block"]) -> str:
    models = [block.model for block in blocks]
    counts = {name: len({getattr(model, name) for model in models}) for name in models[0].parameters}
    return params.axis(type(models[0]), counts)


def judge_curve(runs: list["Histograms"], table: "pd.DataFrame", held: list[str]) -> tuple[Check, list[str]]:
    """Check that some targets of one curve are trusted, and note what limits the others."""
    model, axis = runs[0].model, runs[0].axis
    where = [f"{model.symbol(name)} = {getattr(model, name):g}" for name in held]
    detail = f"{table.trusted.sum()} of {len(table)} targets are trusted"
    if not all(run.converged for run in runs):
        detail += "; the free energies did not converge"
    elif not table.trusted.all():
        detail += "; the others need samples nearer to them, or more independent samples"
    status = Status.PASS if table.trusted.any() else Status.INCONCLUSIVE
    notes = [detail] if table.trusted.any() and not table.trusted.all() else []
    if len(runs) > 1:
        gaps = ", ".join(f"{run.first:g}" for run in runs[1:])
        notes.append(
            f"{model.symbol(axis)} = {gaps} overlaps no samples below it, so free energies start afresh there"
        )
    curve = ", ".join([f"L = {model.rows}", *where])
    check = Check(", ".join(["overlap", spelled(model.shape), *where]), status, detail)
    return check, [f"{curve}: {note}." for note in notes]


class Reweight(Analysis):
    parameters = ReweightParameters
    reads_configurations = False
    captions: ClassVar = {"reweighted": "Observables reweighted between the sampled points, where trusted."}

    def inspect(self, params: ReweightParameters, blocks: list["Block"]) -> None:
        axis_of(params, blocks)

    def memory(self, params: ReweightParameters, extents: list[Extent]) -> int:
        total = LEVEL_BYTES * len(params.targets or ())
        for _, sites, blocks, samples in extents:
            levels = min(samples, blocks * levels_of_a_source(sites), levels_in_all(sites))
            total += 80 * samples + (LEVEL_BYTES + 32 * blocks) * levels
        return total

    def analyse(self, params: ReweightParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.reweight import scaling, tables
        from latticebench_tasks.reweight.histograms import Histograms
        from latticebench_tasks.reweight.sources import Source, overlapping_runs, source_of

        context.progress.begin("Reweighting")
        axis = axis_of(params, blocks)
        sources = sorted((source_of(block, axis) for block in blocks), key=lambda source: source.value)
        targets = np.array(params.targets) if params.targets else tables.default_targets(sources)
        # A curve is one lattice, with one value of each parameter that is not varied.
        by_curve: dict[Any, list[Source]] = {}
        for source in sources:
            others = [value for name, value in source.model.parameters.items() if name != axis]
            by_curve.setdefault((source.model.shape, *others), []).append(source)
        curves = [list(map(Histograms, overlapping_runs(by_curve[key]))) for key in sorted(by_curve)]
        parts = [tables.reweighted(runs, targets) for runs in curves]
        table = pd.concat(parts, ignore_index=True)

        shown = shown_parameters(type(sources[0].model), table)
        checks, notes = [], []
        for runs, part in zip(curves, parts, strict=True):
            check, remarks = judge_curve(runs, part, [name for name in shown if name != axis])
            checks.append(check)
            notes += remarks
        try:
            metrics = scaling.critical_point(curves)
        except scaling.NoCrossingError as reason:
            metrics = {}
            notes.append(f"No Tc or exponents: {reason}.")
        headline = {"reweighted": ["size", *shown, *SHOWN]}
        return Outcome({"reweighted": table}, checks, metrics, notes=notes, headline=headline)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.reweight.figure import draw_reweighted

        return {"reweighted": draw_reweighted(result)}
