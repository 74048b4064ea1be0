"""The task `sample`."""

import logging
from typing import TYPE_CHECKING, ClassVar

from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench_tasks.sample import scan
from latticebench_tasks.sample.parameters import SampleParameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result

log = logging.getLogger("latticebench")


class Sample(Experiment):
    parameters = SampleParameters
    headline: ClassVar = {"observables": scan.HEADLINE}

    def kernels_for(self, params: SampleParameters) -> tuple[str, ...]:
        return scan.kernels(params)

    def needs(self, params: SampleParameters, context: Context) -> Needs:
        return scan.needs(params, context)

    def run(self, params: SampleParameters, context: Context) -> Outcome:
        if params.chains and params.chains > params.samples:
            log.warning("Using %d chains, one for each sample, and not %d.", params.samples, params.chains)
        return scan.sample_points(params, context, range(len(params.models())))

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.sample.figure import draw_observables

        return {"observables": draw_observables(result.tables["observables"])}
