"""Sampling the points of a scan, and storing, tabulating and checking what comes out.

pandas, h5py and SciPy take most of a second to import, so they are imported where they are used, and a
task's `--help` does without them.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from latticebench.analysis.sample_options import SampleParameters
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.errors import InputError
from latticebench.experiment import Context, Needs, Outcome, Points, Rule
from latticebench.parameters import Parameters
from latticebench.sampling.chains import Settings
from latticebench.sampling.model import LatticeModel
from latticebench.sampling.observables import NAMES
from latticebench.sampling.plain import PlainSampler

if TYPE_CHECKING:
    from latticebench.sampling.driver import Sink
    from latticebench.sampling.sample import Sample

HOW_TO_SAMPLE = ("samples", "algorithm", "chains", "thin", "burn_in", "tuning_limit")
SERIES_BYTES = 28  # A sample's chain, energy, magnetisation and one more series.
POINT_BYTES = 4096

# For a point's rough cost: tuning takes as long as some samples, and the checks as long as some work.
LEAST_SAMPLES = 2000
USUAL_THIN = 8
POINT_WORK = 2**21


def settings_for(model: LatticeModel, params: Parameters, context: Context) -> Settings:
    """Gather the settings of a run from those options of `sample` that the parameters have."""
    options = {name: value for name, value in params if name in HOW_TO_SAMPLE}
    settings = Settings(
        context.kernels[model.kernel],
        seed=context.seed,
        threads=context.threads,
        progress=context.progress,
        **options,
    )
    if isinstance(settings.kernel, PlainSampler) and settings.algorithm not in (
        "auto",
        *settings.kernel.algorithms,
    ):
        offered = ", ".join(settings.kernel.algorithms)
        raise InputError(f"this backend has no {settings.algorithm} algorithm. It has: {offered}.")
    return settings


def needs(models: Sequence[LatticeModel], settings: Settings, keep: bool, saving: bool) -> Needs:
    from latticebench.sampling.driver import memory

    rows = sum(model.site.row_bytes(model.sites) for model in models) if keep else 0
    stored = len(models) * POINT_BYTES + settings.samples * (len(models) * SERIES_BYTES + rows)
    working = memory(models, settings, keep)
    return Needs(working, stored) if saving else Needs(working + stored)


def scan_needs(params: SampleParameters, context: Context) -> Needs:
    settings = settings_for(params.points[0], params, context)
    return needs(params.points, settings, not params.no_configurations, context.saving)


def scan_points(params: SampleParameters) -> Points:
    from latticebench.sampling.driver import chains_class

    effort = max(params.samples, LEAST_SAMPLES) * max(1, (params.thin or 1) // USUAL_THIN)
    effort *= chains_class(params.definition).site_cost
    return Points(params, [model.sites * effort + POINT_WORK for model in params.points], sample_points)


def scan_agreement(params: SampleParameters, same_stream: bool) -> dict[str, Rule]:
    """Discrete spins are the same on backends that follow the stream. Floating-point chains part ways."""
    if same_stream and params.definition.site.discrete:
        return {"ensemble": "identical", "observables.*": "rounding"}
    return {}


def sample_points(params: SampleParameters, context: Context, numbers: range) -> Outcome:
    """Sample some points of a scan. Each gives the same rows and checks, whichever others it is run with."""
    models = params.points[numbers.start : numbers.stop]
    settings = settings_for(models[0], params, context)
    return sample_models(models, settings, not params.no_configurations, context, len(params.points))


def sample_models(
    models: Sequence[LatticeModel],
    settings: Settings,
    keep: bool,
    context: Context,
    whole_scan: int = 1,
    observer: "Sink | None" = None,
) -> Outcome:
    """Sample, store and check some of the `whole_scan` points. Only a lone point has metrics.

    The configurations are stored if `keep` says so, and are shown to the `observer` in any case.
    """
    import pandas as pd

    from latticebench.evidence.equilibrium import check_sample, wanted_for_checks
    from latticebench.results.ensemble import Ensemble, EnsembleWriter
    from latticebench.sampling.driver import sample_scan

    def sink(*block: Any) -> None:
        if keep:
            writer.add_configurations(*block)
        if observer:
            observer(*block)

    rows: list[dict[str, Any]] = []
    checks: list[Check] = []
    path = context.folder / Ensemble.FILE if context.folder else None
    with EnsembleWriter(path, len(models), settings.samples) as writer:
        wanted = wanted_for_checks(models[0], sink if keep or observer else None)
        for number, sample in enumerate(sample_scan(models, settings, wanted)):
            equilibrium, *exact = check_sample(sample, FALSE_ALARM_RATE / whole_scan)
            checks += [equilibrium, *exact]
            facts = facts_of(sample) | {"equilibrated": equilibrium.status == Status.PASS}
            attributes = facts | sample.model.identity() | {"seed": str(settings.seed)}
            writer.add_series(number, attributes, series_of(sample))
            rows.append(facts | estimates_of(sample))
    metrics = dict(sample.estimates) if whole_scan == 1 else {}
    return Outcome({"observables": pd.DataFrame(rows)}, checks, metrics, writer.ensemble())


def facts_of(sample: "Sample") -> dict[str, Any]:
    """Return what the table and the ensemble both record of a point."""
    from latticebench.results.ensemble import shape_facts

    model, split, schedule = sample.model, sample.split, sample.schedule
    return {
        "model": model.name,
        **shape_facts(model.shape),
        **model.parameters,
        **sample.method,
        "samples": split.samples,
        "chains": split.chains,
        "burn_in": schedule.burn_in,
        "thin": schedule.thin,
    }


def series_of(sample: "Sample") -> dict[str, Any]:
    """Return the series that the ensemble stores."""
    series = {name: sample.rows(sample.series[name]) for name in sample.model.extra_observables}
    return series | {
        "chain": sample.split.chain_of_rows(),
        sample.model.energy_name: sample.rows(sample.series["energy"]),
        "magnetization": sample.rows(sample.series["magnetization"]),
    }


def estimates_of(sample: "Sample") -> dict[str, float]:
    """Return the rest of a point's row in the table `observables`."""
    row: dict[str, float] = {}
    for name, (value, error) in sample.estimates.items():
        row |= {name: value, f"{name}_err": error}
    row |= {"tau_int": sample.memory.tau, "ess": sample.ess}
    exact = sample.model.exact_values()
    return row | {f"{name}_exact": exact.get(name, math.nan) for name in sample.estimates}


def shown_parameters(model: type[LatticeModel], table: Any) -> list[str]:
    """Return the parameters that a short view of a table shows: those that vary, or usually do."""
    names = [name for name in model.parameter_fields() if name in table]
    return [name for name in names if name in model.scan or table[name].nunique() > 1]


def headline_of(model: type[LatticeModel], observables: Any) -> dict[str, list[str]]:
    return {"observables": ["size", *shown_parameters(model, observables), *NAMES, "ess"]}
