"""Fit an inhomogeneous phi^4 action to a target, by the KL divergence."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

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
    from latticebench.sampling.chains import Settings
    from latticebench_tasks.shared.phi4_descent import Target

GRADIENT_EPOCHS = 300
FINAL_SAMPLES = 100_000
POOR_KL = 3.0  # Above this, the user is told that the fit is poor.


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
        least = max(16 * self.size**2, 256)
        if self.samples is not None and self.samples < least:
            raise ValueError(f"an epoch needs at least {least} samples at this size")
        if self.target and self.model_fields_set & {"g1", "g2", "g3", "g4"}:
            raise ValueError("give either target, or g1 to g4")
        return self

    def epoch_samples(self) -> int:
        from latticebench_tasks.shared.phi4_descent import epoch_samples

        return self.samples or epoch_samples(self.size)

    def target_function(self) -> "Target":
        """Return the action to fit: the user's function if there is one, and otherwise equation 11."""
        return self._call_target if self.target else self.target_action(self.g4)

    def _call_target(self, fields: Any) -> Any:
        """Call the user's function on fields[sample, site], and refuse a bad answer."""
        assert self.target is not None
        try:
            values = np.asarray(self.target(fields.reshape(-1, self.size, self.size).copy()))
        except Exception as error:
            raise InputError(f"the target raised {type(error).__name__}: {error}") from error
        if values.shape != (len(fields),) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError("the target must return one finite real action for each field of the batch")
        return values

    def inputs(self) -> list[Any]:
        """Identify a user's function by its values on some fixed fields."""
        if not self.target:
            return []
        return [self._call_target(np.random.default_rng(0).normal(size=(64, self.size**2)))]


class FinalDivergence(NamedTuple):
    kl: Metric
    is_bound: bool
    """Whether `kl` is only a lower bound."""
    missed_mode: bool
    """Whether a single reweighting may miss a mode of the target, even where its weights look sound."""

    def metric_name(self, stem: str) -> str:
        return f"{stem}_lower_bound" if self.is_bound else stem


def final_divergence(settings: "Settings", action: "Action", target: "Target") -> FinalDivergence:
    """Measure the KL divergence of an action from the target, with many samples.

    A single reweighting can miss a mode. So where the target can be sampled too, the ratio of partition
    functions is also found along a path of actions between the two, and that value settles any doubt.
    """
    from latticebench.phi4.action import Action
    from latticebench_tasks.shared.phi4_descent import difference_from, divergence
    from latticebench_tasks.shared.phi4_free_energy import agree, log_ratio
    from latticebench_tasks.shared.phi4_sampling import sample_action

    sample = sample_action(action, replace(settings, samples=FINAL_SAMPLES), difference_from(target, action))
    single = divergence(sample.rows(sample.extra["difference"]), sample.split, sample.memory.tau)
    if not isinstance(target, Action):
        return FinalDivergence(single.kl, single.is_bound, missed_mode=False)
    ratio = log_ratio(settings, action, target)
    if ratio is None:
        return FinalDivergence(single.kl, is_bound=True, missed_mode=True)
    by_path = Metric(single.difference.value + ratio.value, math.hypot(single.difference.error, ratio.error))
    if not single.is_bound and agree(single.kl, by_path):
        return FinalDivergence(single.kl, is_bound=False, missed_mode=False)
    return FinalDivergence(by_path, is_bound=False, missed_mode=not single.is_bound)


def write_notes(params: FitParameters, couplings: dict[str, Any], kl: float) -> list[str]:
    summary = ", ".join(
        f"{name} = {couplings[name].mean():.6g} (sd {couplings[name].std():.2g})" for name in "wab"
    )
    notes = [f"Over the lattice: {summary}."]
    if params.target:
        notes.append("If the target has a mode that the fit never visits, the true KL is higher than shown.")
    if kl > POOR_KL:
        notes.append("The fit is poor. It finds a local minimum, so another --seed may do better.")
    return notes


class Phi4Fit(Experiment):
    parameters = FitParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {"history": ["epoch", "kl", "kl_is_bound", "largest_change"]}
    captions: ClassVar = {
        "history": "The KL divergence from the target in each epoch, and the fitted couplings."
    }

    def agreement(self, params: FitParameters, same_stream: bool) -> dict[str, Rule]:
        # Each fit takes its own path, and ends above the least KL by less than this. The errors leave it out.
        noise = params.size**2 / params.epoch_samples()
        return {"history.*": "ignored", "*_lower_bound": "ignored", "kl": noise}

    def needs(self, params: FitParameters, context: Context) -> Needs:
        from latticebench_tasks.shared.phi4_descent import fit_memory

        params.target_function()(np.zeros((2, params.size**2)))  # This refuses a bad target before any work.
        return Needs(params.epoch_samples() * (8 * params.size**2 + 100) + fit_memory(params.size))

    def run(self, params: FitParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.shared.phi4_descent import NATURAL_EPOCHS, fit
        from latticebench_tasks.shared.phi4_sampling import field_settings

        target = params.target_function()
        settings = field_settings(context, params.epoch_samples())
        natural = params.optimizer == "natural"
        fitted = fit(
            target,
            replace(settings, progress=context.progress),
            params.size,
            epochs=params.epochs or (NATURAL_EPOCHS if natural else GRADIENT_EPOCHS),
            learning_rate=None if natural else params.learning_rate,
        )

        context.progress.begin("Measuring the divergence")
        final = final_divergence(settings, fitted.action, target)
        metrics = {final.metric_name("kl"): final.kl}
        if not params.target and params.g4 and params.g3:
            # The paper's baseline is A3, the target without its diagonal term.
            baseline = final_divergence(settings, params.target_action(0), target)
            metrics[baseline.metric_name("kl_a3")] = baseline.kl

        history = pd.DataFrame(fitted.history)
        if final.missed_mode:
            history["kl_is_bound"] = True
        couplings = fitted.action.arrays()
        return Outcome(
            {"history": history},
            [convergence(fitted.converged, len(history))],
            metrics,
            arrays={"couplings": couplings},
            notes=write_notes(params, couplings, final.kl.value),
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.fit.figures import draw_history

        return {"history": draw_history(result)}
