"""Fit an inhomogeneous phi^4 action to a target, by the KL divergence."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from latticebench import InputError
from latticebench.experiment import Context, Experiment, Needs, Outcome, Rule
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.statistics.metric import Metric
from latticebench_tasks.shared.fitting import convergence
from latticebench_tasks.shared.phi4_actions import TargetOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.phi4.action import Action
    from latticebench.phi4.sampling import FieldSampling
    from latticebench_tasks.phi4.fit.descent import Target

EPOCHS = {"natural": 60, "gradient": 300}
FINAL_SAMPLES = 100_000
POOR_FIT = 3.0


def epoch_samples(size: int) -> int:
    return max(20_000, 80 * size**2)


class FitParameters(TargetOptions):
    g4: float = Field(default=-1.0, description="Of the products of diagonal neighbours.")
    optimizer: Literal["natural", "gradient"] = Field(
        default="natural", description="gradient is the paper's rule."
    )
    epochs: int | None = Field(
        default=None, ge=1, le=10**6, description="At most. Default: 60, or 300 for gradient."
    )
    learning_rate: float = Field(default=0.02, gt=0, description="For --optimizer gradient.")
    samples: int | None = Field(
        default=None, le=10**8, description="In each epoch. Default: 20,000, or 80 a site."
    )
    target: Callable[..., Any] | None = Field(default=None, exclude=True)

    @model_validator(mode="after")
    def consistent(self) -> Self:
        if self.samples is not None and self.samples < (least := max(16 * self.size**2, 256)):
            raise ValueError(f"an epoch needs at least {least} samples at this size")
        if self.target and self.model_fields_set & {"g1", "g2", "g3", "g4"}:
            raise ValueError("give either target, or g1 to g4")
        return self

    def function(self) -> "Target":
        def checked(fields: Any) -> Any:
            assert self.target is not None
            try:
                values = np.asarray(self.target(fields.reshape(-1, self.size, self.size).copy()))
            except Exception as error:
                raise InputError(f"the target raised {type(error).__name__}: {error}") from error
            if (
                values.shape != (len(fields),)
                or values.dtype.kind not in "iuf"
                or not np.isfinite(values).all()
            ):
                raise InputError("the target must return one finite real action for each field of the batch")
            return values

        return checked if self.target else self.target_action(self.g4)

    def inputs(self) -> list[Any]:
        """A function is known by its values on some fixed fields."""
        return (
            [self.function()(np.random.default_rng(0).normal(size=(64, self.size**2)))] if self.target else []
        )


def final_divergence(
    sampling: "FieldSampling", action: "Action", target: "Target"
) -> tuple[Metric, bool, bool]:
    """KL, whether it is only a lower bound, and whether trusted weights turned out to miss a mode."""
    from latticebench.phi4.action import Action
    from latticebench.phi4.free_energy import agree, log_ratio
    from latticebench_tasks.phi4.fit.descent import divergence

    sample = replace(sampling, samples=FINAL_SAMPLES).run(action, lambda phi: [target(phi) - action(phi)])
    found = divergence(sample.rows(sample.extra)[0], sample.split, sample.memory.tau)
    if not isinstance(target, Action):
        return found.kl, found.is_bound, False
    if not (ratio := log_ratio(sampling, action, target)):
        return found.kl, True, True
    path = Metric(found.difference.value + ratio.value, math.hypot(found.difference.error, ratio.error))
    if not found.is_bound and agree(found.kl, path):
        return found.kl, False, False
    return path, False, not found.is_bound


class Phi4Fit(Experiment):
    parameters = FitParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {"history": ["epoch", "kl", "kl_is_bound", "largest_change"]}
    captions: ClassVar = {
        "history": "The KL divergence from the target in each epoch, and the fitted couplings."
    }

    def agreement(self, params: FitParameters, same_stream: bool) -> dict[str, Rule]:
        # Each fit takes its own path, and ends above the least KL by less than this. The errors leave it out.
        noise = params.size**2 / (params.samples or epoch_samples(params.size))
        return {"history.*": "ignored", "*_lower_bound": "ignored", "kl": noise}

    def needs(self, params: FitParameters, context: Context) -> Needs:
        params.function()(np.zeros((2, params.size**2)))
        samples = params.samples or epoch_samples(params.size)
        return Needs(samples * (8 * params.size**2 + 100) + 48 * (4 * params.size**2) ** 2)

    def run(self, params: FitParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench.phi4.sampling import FieldSampling
        from latticebench_tasks.phi4.fit.descent import fit

        target, samples = params.function(), params.samples or epoch_samples(params.size)
        sampling = FieldSampling(context.kernels[FIELD_SAMPLE], samples, context.seed, context.threads)
        rate = params.learning_rate if params.optimizer == "gradient" else None
        epochs = params.epochs or EPOCHS[params.optimizer]
        descent, history = fit(
            target, replace(sampling, progress=context.progress), params.size, epochs, rate
        )
        context.progress.begin("Measuring the divergence")
        compared, metrics = {"kl": descent.action}, {}
        if not params.target and params.g4 and params.g3:
            compared["kl_a3"] = params.target_action(0)
        for name, action in compared.items():
            metric, is_bound, misled = final_divergence(sampling, action, target)
            if misled and name == "kl":
                history = [row | {"kl_is_bound": True} for row in history]
            metrics[f"{name}_lower_bound" if is_bound else name] = metric
        arrays = descent.action.arrays()
        summary = ", ".join(
            f"{name} = {arrays[name].mean():.6g} (sd {arrays[name].std():.2g})" for name in "wab"
        )
        checks, notes = [convergence(descent.converged, len(history))], [f"Over the lattice: {summary}."]
        if params.target:
            notes.append(
                "If the target has a mode that the fit never visits, the true KL is higher than shown."
            )
        if next(iter(metrics.values())).value > POOR_FIT:
            notes.append("The fit is poor. It finds a local minimum, so another --seed may do better.")
        return Outcome(
            {"history": pd.DataFrame(history)}, checks, metrics, arrays={"couplings": arrays}, notes=notes
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.fit.figure import draw_history

        return {"history": draw_history(result)}
