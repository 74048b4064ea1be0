"""Sample one phi^4 action as `sample` would, and check that it is a Markov random field."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from latticebench.analysis import scan
from latticebench.analysis.sample_options import text_option
from latticebench.checks import Check
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.models.phi4 import GeneralPhi4, Phi4
from latticebench.parameters import Parameters
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.sampling.catalogue import checked_point
from latticebench.sampling.model import LatticeModel
from latticebench.statistics.metric import Metric
from latticebench_tasks.phi4.sample.markov import check_markov
from latticebench_tasks.shared.phi4_actions import (
    Couplings,
    couplings_input,
    load_action,
    require_one_action,
    require_shape,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result

DEFAULT_SIZE = 16
MARKOV_FIELDS = 4


class FieldParameters(Parameters):
    mass_squared: float | None = Field(default=None, description="mu^2, with kappa = 1. Default: -0.9515.")
    quartic: float | None = Field(default=None, description="lambda. Default: 0.7, which is critical.")
    couplings: Couplings = text_option("FILE", "couplings.npz, or the folder of a fit, instead of those two.")
    size: int | None = Field(
        default=None, ge=3, le=Phi4.longest_side, description="The side. Default: 16, or the couplings'."
    )
    samples: int = Field(default=10_000, ge=1, le=2**32, description="Samples over all the chains.")
    chains: int | None = Field(default=None, ge=1, le=2**20, description="Default: chosen.")
    thin: int | None = Field(
        default=None, ge=1, le=2**20, description="Steps between samples. Default: tuned."
    )
    burn_in: int | None = Field(
        default=None, ge=0, le=2**32, description="Steps to discard at the start. Default: tuned."
    )
    tuning_limit: int | None = Field(
        default=None, ge=1, le=2**32, description="The most steps that tuning may take."
    )
    no_configurations: bool = Field(
        default=False, description="Keep only each sample's action and magnetisation."
    )

    def inputs(self) -> list[Any]:
        return couplings_input(self.couplings)


def named_briefly(checks: list[Check], model: LatticeModel) -> list[Check]:
    """Leave the one point out of the checks' names, and mark those that use the Gaussian closed form."""
    renamed = []
    for check in checks:
        name = check.name.removesuffix(f", {model}")
        if name in ("action", "phi_squared", "magnetization_squared"):
            name = f"Gaussian {name}"
        renamed.append(replace(check, name=name))
    return renamed


def signed_magnetization(outcome: Outcome) -> Metric:
    """Estimate the mean field, which a linear term can move from zero."""
    from latticebench.statistics.autocorrelation import Split

    assert outcome.ensemble is not None
    (facts,) = outcome.ensemble.attributes
    split = Split(facts["samples"], facts["chains"])
    values = split.table(outcome.ensemble.read(0, "magnetization"))
    mean = split.mean(values, split.memory(values).window)
    return Metric(mean.value, mean.error)


class Phi4Sample(Experiment):
    parameters = FieldParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {
        "observables": ["size", "action", "phi_squared", "abs_magnetization", "binder", "ess"]
    }
    captions: ClassVar = {
        "field": "One sampled field, and the distributions of the action and magnetisation."
    }

    def load(self, params: FieldParameters, context: Context) -> LatticeModel:
        given = params.model_dump(include=set(Phi4.parameter_fields()), exclude_none=True)
        require_one_action(params.couplings, given)
        side = params.size or DEFAULT_SIZE
        if params.couplings is None:
            return checked_point(Phi4, (side, side), given)
        action = load_action(params.couplings)
        return GeneralPhi4.of(require_shape(action, (side, side)) if params.size else action)

    def needs(self, params: FieldParameters, context: Context) -> Needs:
        settings = scan.settings_for(context.loaded, params, context)
        return scan.needs([context.loaded], settings, not params.no_configurations, context.saving)

    def run(self, params: FieldParameters, context: Context) -> Outcome:
        model = context.loaded
        last_fields: list[Any] = []

        def keep_last(point: int, first: int, rows: Any) -> None:
            last_fields[:] = rows[:MARKOV_FIELDS, -1].copy()

        settings = scan.settings_for(model, params, context)
        outcome = scan.sample_models(
            [model], settings, not params.no_configurations, context, observer=keep_last
        )
        signed = signed_magnetization(outcome)
        table = outcome.tables["observables"].assign(
            magnetization=signed.value, magnetization_err=signed.error
        )
        metrics = outcome.metrics | {"magnetization": signed}
        return replace(
            outcome,
            tables={"observables": table.rename(columns=lambda name: name.replace("energy", "action"))},
            checks=[
                *named_briefly(outcome.checks, model),
                *check_markov(model.action, np.array(last_fields, np.float64)),
            ],
            metrics={name.replace("energy", "action"): metric for name, metric in metrics.items()},
            arrays={
                "couplings": model.action.arrays(),
                "last_field": {"field": last_fields[0].reshape(model.shape)},
            },
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.sample.figure import draw_field

        return {"field": draw_field(result)}
