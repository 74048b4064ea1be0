"""Reweight from a fitted action, or from A3, to the complex action at several g4."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.parameters import Scan, scan_field
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.statistics.metric import with_error
from latticebench_tasks.phi4.fit.experiment import EPOCHS, epoch_samples
from latticebench_tasks.shared.fitting import convergence
from latticebench_tasks.shared.phi4_actions import Couplings, TargetOptions, couplings_input, load_action

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench import Result

DIRECT_POINTS = 5
COMPARED = ("action_re", "action_im", "abs_magnetization_re")


class ComplexParameters(TargetOptions):
    g4: Scan[float] = scan_field("-1.15:-0.85:0.025", "The diagonal couplings to reweight to.")
    g5: float = Field(default=0.15, description="Of the imaginary term i g5 sum phi^2.")
    source: Couplings = Field(
        default="fit",
        description="A fresh fit, a3, or a saved fit.",
        json_schema_extra={"metavar": "fit|a3|FILE"},
    )
    fit_g4: float = Field(default=-1.0, description="The g4 at which a fresh fit is made.")
    samples: int = Field(default=4_000_000, ge=1000, le=2**32, description="Of the source.")

    @property
    def named(self) -> str | None:
        return (
            self.source.lower()
            if isinstance(self.source, str) and self.source.lower() in ("fit", "a3")
            else None
        )

    def inputs(self) -> list[Any]:
        return [] if self.named else couplings_input(self.source)


def compare(reweighted: "pd.DataFrame", direct: "pd.DataFrame") -> list[Check]:
    from latticebench.statistics.autocorrelation import Mean
    from latticebench.statistics.significance import student
    from latticebench.statistics.weights import LEAST_BLOCKS

    checks, pairs = (
        [],
        reweighted[reweighted.trusted].merge(direct[direct.trusted], on="g4", suffixes=("", "_direct")),
    )
    for row in pairs.to_dict("records"):
        for name in COMPARED:
            ours, theirs = ((row[name + end], row[f"{name}_err{end}"]) for end in ("", "_direct"))
            p_value = student(Mean(ours[0] - theirs[0], math.hypot(ours[1], theirs[1]), 1, LEAST_BLOCKS - 1))
            status = (
                Status.PASS if p_value >= FALSE_ALARM_RATE / (len(pairs) * len(COMPARED)) else Status.FAIL
            )
            detail = f"{with_error(*ours)} against {with_error(*theirs)} sampled directly"
            checks.append(Check(f"{name}, g4 = {row['g4']:g}", status, detail, p_value))
    return checks


class Phi4Reweight(Experiment):
    parameters = ComplexParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {
        "reweighted": ["g4", "action_re", "action_im", "abs_magnetization_re", "mean_phase", "ess", "trusted"]
    }
    captions: ClassVar = {
        "reweighted": "The complex action and the magnetisation against g4, reweighted and sampled directly.",
        "weight_function": "Where in the source's action the weight lies: a ragged curve means poor overlap.",
    }

    def needs(self, params: ComplexParameters, context: Context) -> Needs:
        from latticebench import InputError

        self.saved = None if params.named else load_action(params.source)
        self.size = params.size if self.saved is None else len(self.saved.a)
        if self.saved and self.saved.a.shape != (self.size, self.size):
            raise InputError(f"the source should be a square lattice, and not {self.saved.a.shape}")
        if "size" in params.model_fields_set and self.size != params.size:
            raise InputError(f"the saved fit is of size {self.size}, and not {params.size}")
        for g4 in min(params.g4), max(params.g4), *[params.fit_g4] * (params.named == "fit"):
            params.target_action(g4, self.size)
        return Needs(180 * params.samples + 48 * (4 * params.size**2) ** 2)

    def run(self, params: ComplexParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench.phi4.action import Action
        from latticebench.phi4.sampling import FieldSampling
        from latticebench_tasks.phi4.fit.descent import fit
        from latticebench_tasks.phi4.reweight.complex_action import Measured

        kernel, checks, ordered = context.kernels[FIELD_SAMPLE], [], sorted(params.g4)
        sampling = FieldSampling(
            kernel, params.samples, context.seed, context.threads, progress=context.progress
        )
        three = Action.uniform(self.size, -params.g1, params.g2, params.g3)
        if params.named == "fit":
            target, fitting = (
                params.target_action(params.fit_g4),
                replace(sampling, samples=epoch_samples(self.size)),
            )
            descent, history = fit(target, fitting, self.size, EPOCHS["natural"])
            source, checks = descent.action, [convergence(descent.converged, len(history))]
        else:
            source = self.saved or three.require_normalisable()
        rows, functions = zip(*map(Measured(sampling, source, three, params.g5).at, params.g4), strict=True)
        table, smaller = (
            pd.DataFrame(rows),
            replace(sampling, samples=max(params.samples // 40, 1000), seed=context.seed + 2**128),
        )
        chosen = [
            ordered[n] for n in np.unique(np.linspace(0, len(ordered) - 1, DIRECT_POINTS).round().astype(int))
        ]
        direct = pd.DataFrame(
            Measured(smaller, params.target_action(g4, self.size), three, params.g5).at(g4)[0]
            for g4 in chosen
        )
        comparisons = compare(table, direct)
        if any(check.status == Status.FAIL for check in comparisons):  # The source misses a mode.
            table = table.assign(
                trusted=False, **dict.fromkeys(table.columns.difference(["g4", "trusted", "ess"]), math.nan)
            )
            functions = tuple(function.assign(trusted=False) for function in functions)
        detail = f"{table.trusted.sum()} of {len(table)} values of g4 are trusted"
        checks += [
            Check("overlap", Status.PASS if table.trusted.any() else Status.INCONCLUSIVE, detail),
            *comparisons,
        ]
        tables = {
            "reweighted": table,
            "direct": direct,
            "weight_function": pd.concat(functions, ignore_index=True),
        }
        notes = [f"Only {detail}."] if 0 < table.trusted.sum() < len(table) else []
        return Outcome(tables, checks, arrays={"couplings": source.arrays()}, notes=notes)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.reweight import figures

        return {
            "reweighted": figures.draw_reweighted(result),
            "weight_function": figures.draw_weights(result),
        }
