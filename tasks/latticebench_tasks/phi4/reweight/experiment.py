"""Reweight from a fitted action, or from A3, to the complex action at several g4."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.parameters import Scan, scan_field
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.statistics.metric import Metric, with_error
from latticebench_tasks.shared.fitting import convergence
from latticebench_tasks.shared.phi4_actions import Couplings, TargetOptions, couplings_input, load_action

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.phi4.action import Action
    from latticebench.sampling.chains import Settings

DIRECT_POINTS = 5  # At most this many values of g4 are also sampled directly, as a check.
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
    def source_keyword(self) -> str | None:
        """The source if it is "fit" or "a3", and None if it is a saved fit."""
        if isinstance(self.source, str) and self.source.lower() in ("fit", "a3"):
            return self.source.lower()
        return None

    def inputs(self) -> list[Any]:
        return [] if self.source_keyword else couplings_input(self.source)


class Loaded(NamedTuple):
    size: int
    saved_fit: "Action | None"


def choose_source(
    params: ComplexParameters, loaded: Loaded, a3: "Action", settings: "Settings"
) -> tuple["Action", list[Check]]:
    """Return the action to sample. A fresh fit comes with the check that it converged."""
    from latticebench_tasks.shared.phi4_descent import NATURAL_EPOCHS, epoch_samples, fit

    if loaded.saved_fit is not None:
        return loaded.saved_fit, []
    if params.source_keyword == "a3":
        return a3.require_normalisable(), []
    settings = replace(settings, samples=epoch_samples(loaded.size))
    fitted = fit(params.target_action(params.fit_g4), settings, loaded.size, NATURAL_EPOCHS)
    return fitted.action, [convergence(fitted.converged, len(fitted.history))]


def sample_directly(params: ComplexParameters, a3: "Action", settings: "Settings") -> "pd.DataFrame":
    """Sample the real part of the action itself at a few values of g4, and reweight by the phase alone."""
    import pandas as pd

    from latticebench_tasks.phi4.reweight.complex_action import SourceSamples

    # Another seed keeps these samples independent of the source's.
    settings = replace(settings, samples=max(params.samples // 40, 1000), seed=settings.seed + 2**128)
    ordered = sorted(params.g4)
    rows = []
    for place in np.unique(np.linspace(0, len(ordered) - 1, DIRECT_POINTS).round().astype(int)):
        g4 = ordered[place]
        source = params.target_action(g4, len(a3.a))
        rows.append(SourceSamples(settings, source, a3, params.g5).reweight(g4).row)
    return pd.DataFrame(rows)


def compare(reweighted: "pd.DataFrame", direct: "pd.DataFrame") -> list[Check]:
    """Check reweighted values against directly sampled ones, wherever both are trusted."""
    from latticebench.statistics.autocorrelation import Mean
    from latticebench.statistics.significance import student
    from latticebench.statistics.weights import LEAST_BLOCKS

    pairs = reweighted[reweighted.trusted].merge(direct[direct.trusted], on="g4", suffixes=("", "_direct"))
    checks = []
    for row in pairs.to_dict("records"):
        for name in COMPARED:
            found = Metric(row[name], row[f"{name}_err"])
            expected = Metric(row[f"{name}_direct"], row[f"{name}_err_direct"])
            error = math.hypot(found.error, expected.error)
            p_value = student(Mean(found.value - expected.value, error, 1, LEAST_BLOCKS - 1))
            alarm = FALSE_ALARM_RATE / (len(pairs) * len(COMPARED))
            status = Status.PASS if p_value >= alarm else Status.FAIL
            detail = f"{with_error(*found)} against {with_error(*expected)} sampled directly"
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

    def load(self, params: ComplexParameters, context: Context) -> Loaded:
        size = params.size
        saved_fit = None
        if not params.source_keyword:
            saved_fit = load_action(params.source)
            size = len(saved_fit.a)
            if saved_fit.a.shape != (size, size):
                raise InputError(f"the source should be a square lattice, and not {saved_fit.a.shape}")
            if "size" in params.model_fields_set and size != params.size:
                raise InputError(f"the saved fit is of size {size}, and not {params.size}")
        extremes = [min(params.g4), max(params.g4)]
        if params.source_keyword == "fit":
            extremes.append(params.fit_g4)
        for g4 in extremes:
            params.target_action(g4, size)  # This refuses an action that cannot be normalised.
        return Loaded(size, saved_fit)

    def needs(self, params: ComplexParameters, context: Context) -> Needs:
        from latticebench_tasks.shared.phi4_descent import fit_memory

        return Needs(180 * params.samples + fit_memory(params.size))

    def run(self, params: ComplexParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench.phi4.action import Action
        from latticebench_tasks.phi4.reweight.complex_action import SourceSamples
        from latticebench_tasks.shared.phi4_sampling import field_settings

        loaded: Loaded = context.loaded
        settings = replace(field_settings(context, params.samples), progress=context.progress)
        a3 = Action.uniform((loaded.size, loaded.size), -params.g1, params.g2, params.g3)
        source, checks = choose_source(params, loaded, a3, settings)

        samples = SourceSamples(settings, source, a3, params.g5)
        points = [samples.reweight(g4) for g4 in params.g4]
        del samples  # They are large, and direct sampling needs the room.
        table = pd.DataFrame(point.row for point in points)
        weight_function = pd.concat([point.weight_function for point in points], ignore_index=True)

        direct = sample_directly(params, a3, settings)
        comparisons = compare(table, direct)
        if any(check.status == Status.FAIL for check in comparisons):
            # The source misses a mode, so no value stands, however sound its weights look.
            table[table.columns.difference(["g4", "trusted", "ess"])] = math.nan
            table["trusted"] = False
            weight_function["trusted"] = False

        trusted = table.trusted.sum()
        detail = f"{trusted} of {len(table)} values of g4 are trusted"
        overlap = Check("overlap", Status.PASS if trusted else Status.INCONCLUSIVE, detail)
        return Outcome(
            {"reweighted": table, "direct": direct, "weight_function": weight_function},
            [*checks, overlap, *comparisons],
            arrays={"couplings": source.arrays()},
            notes=[f"Only {detail}."] if 0 < trusted < len(table) else [],
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.reweight import figures

        return {
            "reweighted": figures.draw_reweighted(result),
            "weight_function": figures.draw_weights(result),
        }
