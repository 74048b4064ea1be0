"""Sample each point, estimate its observables, and check them."""

import logging
import math
from typing import TYPE_CHECKING, Any, ClassVar

from latticebench import bits
from latticebench.checks import FALSE_ALARM_RATE
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.ising import SAMPLE, sampling
from latticebench.ising.observables import NAMES
from latticebench_tasks.sample.parameters import SampleParameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result

SERIES_BYTES = 20  # A sample's chain, energy and magnetisation.
POINT_BYTES = 4096

log = logging.getLogger("latticebench")


def plan(params: SampleParameters, context: Context) -> sampling.Sampling:
    options = params.model_dump(include={"samples", "algorithm", "chains", "thin", "burn_in", "tuning_limit"})
    kernel = context.kernels[SAMPLE]
    return sampling.Sampling(
        kernel, seed=context.seed, threads=context.threads, progress=context.progress, **options
    )


def describe(sample: sampling.Sample) -> dict[str, Any]:
    return {
        "model": "ising",
        "size": sample.model.rows,
        "temperature": sample.model.temperature,
        "coupling": sample.model.coupling,
        "algorithm": sample.update.algorithm,
        "samples": sample.split.samples,
        "chains": sample.split.chains,
        "burn_in": sample.schedule.burn_in,
        "thin": sample.schedule.thin,
    }


def series(sample: sampling.Sample) -> dict[str, Any]:
    split = sample.split
    return {
        "chain": split.chain_of_rows(),
        "energy": sample.model.energy(split.rows(sample.unlike)),
        "magnetization": sample.model.magnetization(split.rows(sample.up)),
    }


def columns(sample: sampling.Sample, exact: dict[str, float]) -> dict[str, float]:
    row, estimates = {}, sample.estimates
    for name in NAMES:
        row[name], row[f"{name}_err"] = estimates.values[name]
    row |= {"tau_int": estimates.tau, "ess": sample.split.samples / (2 * estimates.tau)}
    return row | {f"{name}_exact": exact.get(name, math.nan) for name in NAMES}


class Sample(Experiment):
    parameters = SampleParameters
    kernels = (SAMPLE,)
    headline: ClassVar = {"observables": ["size", "temperature", *NAMES, "ess"]}

    def needs(self, params: SampleParameters, context: Context) -> Needs:
        models, keep, how = params.models(), not params.no_configurations, plan(params, context)
        kept = sum(
            POINT_BYTES + params.samples * (SERIES_BYTES + keep * bits.packed_size(m.sites)) for m in models
        )
        working = max(how.memory(batch, keep) for batch in how.batches(models))
        return Needs(working, kept) if context.saving else Needs(working + kept)

    def run(self, params: SampleParameters, context: Context) -> Outcome:
        # These take most of a second to import, which `run sample --help` does without.
        import pandas as pd

        from latticebench.ensemble import Ensemble, EnsembleWriter
        from latticebench.ising.exact import check_sample, exact_values

        if params.chains and params.chains > params.samples:
            log.warning("Using %d chains, one for each sample, and not %d.", params.samples, params.chains)
        models, rows, checks = params.models(), [], []
        path = context.folder and context.folder / Ensemble.FILE
        with EnsembleWriter(path, len(models), params.samples) as writer:
            sink = None if params.no_configurations else writer.add_configurations
            for number, sample in enumerate(plan(params, context).run(models, sink)):
                writer.add_series(number, describe(sample) | {"seed": str(context.seed)}, **series(sample))
                checks += check_sample(sample, FALSE_ALARM_RATE / len(models))
                rows.append(describe(sample) | columns(sample, exact_values(sample.model)))
        metrics = sample.estimates.values if len(models) == 1 else {}
        return Outcome({"observables": pd.DataFrame(rows)}, checks, metrics, writer.ensemble())

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.sample.figure import draw_observables

        return {"observables": draw_observables(result.tables["observables"])}
