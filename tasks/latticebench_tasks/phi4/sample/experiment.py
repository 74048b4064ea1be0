"""Sample a phi^4 action, estimate its observables, and check them."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from latticebench.checks import FALSE_ALARM_RATE
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.statistics.metric import Metric
from latticebench_tasks.shared.phi4_actions import CRITICAL, MAX_FIELD_SIDE, ActionOptions, couplings_input

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.phi4.sampling import FieldSample, FieldSampling

OBSERVABLES = ("action", "phi_squared", "magnetization", "abs_magnetization", "susceptibility", "binder")


class FieldParameters(ActionOptions):
    size: int | None = Field(
        default=None, ge=3, le=MAX_FIELD_SIDE, description="The side. Default: 16, or the couplings'."
    )
    samples: int = Field(default=10_000, ge=1, le=2**32, description="Samples over all the chains.")
    chains: int | None = Field(default=None, ge=1, le=2**20, description="Default: chosen.")
    thin: int | None = Field(
        default=None, ge=1, le=2**20, description="Steps between samples. Default: tuned."
    )
    burn_in: int | None = Field(
        default=None, ge=0, le=2**32, description="The least steps to discard. Default: tuned."
    )
    tuning_limit: int | None = Field(
        default=None, ge=1, le=2**32, description="The most steps that tuning may take."
    )
    no_configurations: bool = Field(
        default=False, description="Keep only each sample's action and magnetisation."
    )

    def inputs(self) -> list[Any]:
        return couplings_input(self.couplings)


def plan(params: FieldParameters, context: Context) -> "FieldSampling":
    from latticebench.phi4.sampling import FieldSampling

    options = params.model_dump(include={"samples", "chains", "thin", "burn_in", "tuning_limit"})
    kernel = context.kernels[FIELD_SAMPLE]
    return FieldSampling(
        kernel, seed=context.seed, threads=context.threads, progress=context.progress, **options
    )


def observables(sample: "FieldSample") -> dict[str, Metric]:
    split, (action, square, mean) = sample.split, sample.measured
    absolute, squared = np.abs(mean), mean * mean
    first, second, fourth = (split.rows(values).mean() for values in (absolute, squared, squared * squared))
    ratio, scaled = fourth / second**2, squared / second
    binder = 1 - (scaled * (scaled - 2 * ratio) + 2 * ratio) / 3
    terms = action, square, mean, absolute, sample.action.sites * (absolute - first) ** 2, binder
    return {
        name: Metric(*split.mean(term, sample.memory.window)[:2])
        for name, term in zip(OBSERVABLES, terms, strict=True)
    }


class Phi4Sample(Experiment):
    parameters = FieldParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {
        "observables": ["size", "action", "phi_squared", "abs_magnetization", "binder", "ess"]
    }
    captions: ClassVar = {
        "field": "One sampled field, and the distributions of the action and magnetisation."
    }

    def needs(self, params: FieldParameters, context: Context) -> Needs:
        self.action = params.action(params.size)
        sites, chains = self.action.sites, plan(params, context).split(self.action.sites).chains
        kept = params.samples * (20 + 4 * sites * (not params.no_configurations))
        working = 200 * params.samples + 150 * sites * max(chains, 16) + 3000 * chains
        return Needs(working, kept) if context.saving else Needs(working + kept)

    def run(self, params: FieldParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench.phi4.identities import MOST_CHECKED, check_fields, gaussian_values, residuals
        from latticebench.phi4.markov import check_markov
        from latticebench.results.ensemble import Ensemble, EnsembleWriter

        action = self.action
        physical = {
            name: value if (given := getattr(params, name)) is None else given
            for name, value in CRITICAL.items()
        }
        context.progress.begin("Tuning")
        with EnsembleWriter(context.folder and context.folder / Ensemble.FILE, 1, params.samples) as writer:
            sink = None if params.no_configurations else partial(writer.add_configurations, 0)
            sample = plan(params, context).run(action, partial(residuals, action), sink, most=MOST_CHECKED)
            split, (per_site, _, mean) = sample.split, sample.rows(sample.measured)
            facts = {"model": "phi4", "size": len(action.a), **(physical if params.couplings is None else {})}
            if (columns := action.a.shape[1]) != len(action.a):
                facts["columns"] = columns
            facts |= {
                "samples": split.samples,
                "chains": split.chains,
                "burn_in": sample.schedule.burn_in,
                "thin": sample.schedule.thin,
            }
            identity = {"action": action.digest, "seed": str(context.seed)}
            writer.add_series(
                0, facts | identity, chain=split.chain_of_rows(), action=per_site, magnetization=mean
            )
        metrics, exact = observables(sample), gaussian_values(action)
        for name, (value, error) in metrics.items():
            facts |= {name: value, f"{name}_err": error} | (
                {f"{name}_exact": exact[name]} if name in exact else {}
            )
        facts |= {"tau_int": sample.memory.tau, "ess": split.samples / (2 * sample.memory.tau)}
        checks = [
            *check_fields(sample, FALSE_ALARM_RATE),
            *check_markov(action, sample.last[:4].astype(np.float64)),
        ]
        arrays = {
            "couplings": action.arrays(),
            "last_field": {"field": sample.last[0].reshape(action.a.shape)},
        }
        return Outcome({"observables": pd.DataFrame([facts])}, checks, metrics, writer.ensemble(), arrays)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.sample.figure import draw_field

        return {"field": draw_field(result)}
