"""Sample points of a scan, estimate their observables, and check them."""

import math
from typing import Any

from latticebench import bits
from latticebench.checks import FALSE_ALARM_RATE
from latticebench.experiment import Context, Needs, Outcome
from latticebench.ising import SAMPLE, sampling
from latticebench.ising.observables import NAMES
from latticebench_tasks.sample.parameters import SampleParameters

HEADLINE = ["size", "temperature", *NAMES, "ess"]
SERIES_BYTES = 20  # A sample's chain, energy and magnetisation.
POINT_BYTES = 4096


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


def kernels(params: SampleParameters) -> tuple[str, ...]:
    return (SAMPLE,)


def needs(params: SampleParameters, context: Context) -> Needs:
    models, keep, how = params.models(), not params.no_configurations, plan(params, context)
    kept = sum(
        POINT_BYTES + params.samples * (SERIES_BYTES + keep * bits.packed_size(m.sites)) for m in models
    )
    working = max(how.memory(batch, keep) for batch in how.batches(models))
    return Needs(working, kept) if context.saving else Needs(working + kept)


def sample_points(params: SampleParameters, context: Context, numbers: range) -> Outcome:
    """These points of the scan. Each gives the same rows and checks, whichever others it is run with."""
    # These take most of a second to import, which `run sample --help` does without.
    import pandas as pd

    from latticebench.ensemble import Ensemble, EnsembleWriter
    from latticebench.ising.exact import check_sample, exact_values

    whole = params.models()
    models, rows, checks = [whole[number] for number in numbers], [], []
    path = context.folder and context.folder / Ensemble.FILE
    with EnsembleWriter(path, len(models), params.samples) as writer:
        sink = None if params.no_configurations else writer.add_configurations
        for number, sample in enumerate(plan(params, context).run(models, sink)):
            writer.add_series(number, describe(sample) | {"seed": str(context.seed)}, **series(sample))
            checks += check_sample(sample, FALSE_ALARM_RATE / len(whole))
            rows.append(describe(sample) | columns(sample, exact_values(sample.model)))
    metrics = sample.estimates.values if len(whole) == 1 else {}
    return Outcome({"observables": pd.DataFrame(rows)}, checks, metrics, writer.ensemble())
