"""The task `sample`."""

import logging
from typing import TYPE_CHECKING, ClassVar

from latticebench.experiment import Context, Experiment, Needs, Outcome, Points, Rule
from latticebench_tasks.sample import scan
from latticebench_tasks.sample.parameters import SampleParameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result

CONTINUOUS = {"xy"}  # Floating-point chains part ways between backends.
# For a point's rough cost: tuning takes as long as some samples, and the checks as long as some work.
LEAST_EFFORT = 2000
USUAL_THIN = 8
POINT_WORK = 2**21
UNPACKED_COST = 64  # Of the other models, against Ising's 32 spins in a word.

log = logging.getLogger("latticebench")


class Sample(Experiment):
    parameters = SampleParameters
    headline: ClassVar = {"observables": scan.HEADLINE}
    captions: ClassVar = {
        "observables": "Each observable across the scan, over the exact curve where one is known."
    }

    def kernels_for(self, params: SampleParameters) -> tuple[str, ...]:
        return scan.kernels(params)

    def needs(self, params: SampleParameters, context: Context) -> Needs:
        return scan.needs(params, context)

    def points(self, params: SampleParameters) -> Points:
        effort = max(params.samples, LEAST_EFFORT) * max(1, (params.thin or 1) // USUAL_THIN)
        effort *= 1 if params.model == "ising" else UNPACKED_COST
        work = [model.sites * effort + POINT_WORK for model in params.models()]
        return Points(params, work, scan.sample_points)

    def agreement(self, params: SampleParameters, same_stream: bool) -> dict[str, Rule]:
        discrete = params.model not in CONTINUOUS
        return {"ensemble": "identical", "observables.*": "rounding"} if same_stream and discrete else {}

    def run(self, params: SampleParameters, context: Context) -> Outcome:
        if params.chains and params.chains > params.samples:
            log.warning("Using %d chains, one for each sample, and not %d.", params.samples, params.chains)
        if context.scanned and context.scanned[0] == params:
            return context.scanned[1]
        return scan.sample_points(params, context, range(len(params.models())))

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.sample.figure import draw_observables

        return {"observables": draw_observables(result.tables["observables"])}
