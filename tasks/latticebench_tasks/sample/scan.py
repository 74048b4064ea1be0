"""Sample points of a scan, estimate their observables, and check them."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Needs, Outcome
from latticebench.ising import SAMPLE, sampling
from latticebench.ising.observables import NAMES
from latticebench.sampling import bits
from latticebench.spins import storage
from latticebench.statistics.metric import Metric
from latticebench_tasks.sample.parameters import SampleParameters

if TYPE_CHECKING:
    from latticebench.spins.sampling import Sampling

HEADLINE = ["size", "temperature", "crystal_field", *NAMES, "ess"]
SERIES_BYTES = 28  # A sample's chain, energy, magnetisation and any occupancy.
POINT_BYTES = 4096


def plan(params: SampleParameters, context: Context) -> Any:
    from latticebench.spins.sampling import Sampling

    options = params.model_dump(include={"samples", "algorithm", "chains", "thin", "burn_in", "tuning_limit"})
    (kernel,) = (context.kernels[name] for name in kernels(params))
    return (sampling.Sampling if params.model == "ising" else Sampling)(
        kernel, seed=context.seed, threads=context.threads, progress=context.progress, **options
    )


def describe(sample: Any, algorithm: str) -> dict[str, Any]:
    return {
        "algorithm": algorithm,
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


def columns(sample: Any, exact: dict[str, float]) -> dict[str, float]:
    row, estimates = {}, sample.estimates
    for name in NAMES:
        row[name], row[f"{name}_err"] = estimates.values[name]
    row |= {"tau_int": estimates.tau, "ess": sample.split.samples / (2 * estimates.tau)}
    return row | {f"{name}_exact": exact.get(name, math.nan) for name in NAMES}


def kernels(params: SampleParameters) -> tuple[str, ...]:
    return (SAMPLE if params.model == "ising" else params.models()[0].kernel,)


def needs(params: SampleParameters, context: Context) -> Needs:
    models, keep, how = params.models(), not params.no_configurations, plan(params, context)
    if params.model == "ising":
        working, stored = max(how.memory(batch, keep) for batch in how.batches(models)), bits.packed_size
    else:
        working, stored = max(map(how.memory, models)), partial(storage.stored_size, params.model)
    kept = sum(POINT_BYTES + params.samples * (SERIES_BYTES + keep * stored(m.sites)) for m in models)
    return Needs(working, kept) if context.saving else Needs(working + kept)


class Sampled(NamedTuple):
    facts: dict[str, Any]
    """What the table and the ensemble both record."""
    series: dict[str, Any]
    columns: dict[str, float]
    checks: list[Check]
    metrics: dict[str, Metric]


def ising_points(how: sampling.Sampling, models: list[Any], sink: Any, alarm: float) -> Iterator[Sampled]:
    from latticebench.ising.exact import check_sample, exact_values

    for sample in how.run(models, sink):
        model = sample.model
        facts = {
            "model": "ising",
            "size": model.rows,
            "temperature": model.temperature,
            "coupling": model.coupling,
        }
        facts |= describe(sample, sample.update.algorithm)
        found = columns(sample, exact_values(model))
        yield Sampled(facts, series(sample), found, check_sample(sample, alarm), sample.estimates.values)


def other_points(how: "Sampling", models: list[Any], sink: Any, alarm: float) -> Iterator[Sampled]:
    from latticebench.results.ensemble import SERIES
    from latticebench.spins.exact import check_sample, exact_values

    for number, model in enumerate(models):
        sample = how.run(model, sink and partial(sink, number))
        checks, found = check_sample(sample, alarm), columns(sample, exact_values(model))
        facts = {"model": model.name, "size": model.rows, **model.parameters} | describe(
            sample, sample.moves.algorithm
        )
        facts |= {"rungs": sample.rungs, "equilibrated": checks[0].status == Status.PASS}
        kept = {name: sample.rows(sample.series[name]) for name in SERIES[model.name][1:]}
        if "occupancy" in kept:
            found["occupancy"], found["occupancy_err"], *_ = sample.mean(sample.series["occupancy"])
        yield Sampled(
            facts, {"chain": sample.split.chain_of_rows()} | kept, found, checks, sample.estimates.values
        )


def sample_points(params: SampleParameters, context: Context, numbers: range) -> Outcome:
    """These points of the scan. Each gives the same rows and checks, whichever others it is run with."""
    # These take most of a second to import, which `run sample --help` does without.
    import pandas as pd

    from latticebench.results.ensemble import Ensemble, EnsembleWriter

    whole, run = params.models(), ising_points if params.model == "ising" else other_points
    models, rows, checks = [whole[number] for number in numbers], [], []
    path = context.folder and context.folder / Ensemble.FILE
    with EnsembleWriter(path, len(models), params.samples) as writer:
        sink = None if params.no_configurations else writer.add_configurations
        for number, point in enumerate(
            run(plan(params, context), models, sink, FALSE_ALARM_RATE / len(whole))
        ):
            writer.add_series(number, point.facts | {"seed": str(context.seed)}, **point.series)
            checks += point.checks
            rows.append(point.facts | point.columns)
    metrics = point.metrics if len(whole) == 1 else {}
    return Outcome({"observables": pd.DataFrame(rows)}, checks, metrics, writer.ensemble())
