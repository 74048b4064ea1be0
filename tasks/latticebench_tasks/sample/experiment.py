"""Sample a scan of any model, and check it against exact answers."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from latticebench.analysis import SampleParameters, scan
from latticebench.experiment import Context, Experiment, Needs, Outcome, Points, Rule

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result

log = logging.getLogger("latticebench")


class SampleScan(Experiment):
    parameters = SampleParameters
    captions: ClassVar = {
        "observables": "Each observable across the scan, over the exact curve where one is known."
    }

    def kernels_for(self, params: SampleParameters) -> tuple[str, ...]:
        return (params.definition.kernel,)

    def needs(self, params: SampleParameters, context: Context) -> Needs:
        return scan.scan_needs(params, context)

    def points(self, params: SampleParameters) -> Points:
        return scan.scan_points(params)

    def agreement(self, params: SampleParameters, same_stream: bool) -> dict[str, Rule]:
        return scan.scan_agreement(params, same_stream)

    def run(self, params: SampleParameters, context: Context) -> Outcome:
        assert context.scanned is not None
        if params.chains and params.chains > params.samples:
            log.warning("Using %d chains, one for each sample, and not %d.", params.samples, params.chains)
        headline = scan.headline_of(params.definition, context.scanned.tables["observables"])
        return replace(context.scanned, headline=headline)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.sample.figure import draw_observables

        return {"observables": draw_observables(result.tables["observables"])}
