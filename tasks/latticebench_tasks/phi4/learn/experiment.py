"""Learn the couplings of a phi^4 action from data: section 3.2 of Bachtis's paper."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Experiment, Needs, Outcome, Rule
from latticebench.phi4 import FIELD_SAMPLE
from latticebench_tasks.phi4.learn.parameters import LearnParameters
from latticebench_tasks.shared.fitting import convergence, pending
from latticebench_tasks.shared.phi4_actions import load_action, require_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.examples import Examples
    from latticebench.phi4.action import Action
    from latticebench_tasks.phi4.learn.ascent import Ascent

SIZES = {"image": 42, "gaussian": 4, "action": 6}
SAMPLES = 10_000
IMAGE_NOISE = 0.1
MOST_SITES = 2**17
VALUES_SHOWN = 2**20
ALARM = FALSE_ALARM_RATE / 2


class Phi4Learn(Experiment):
    parameters = LearnParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {"history": ["epoch", "samples", "mismatch", "noise"]}
    captions: ClassVar = {
        "history": "The fit's progress, and the learned distribution of the field beside the data's.",
        "couplings": "The learned couplings, against the true ones where those are known.",
        "sweeps": "The example, and a random field after 1, 10 and 50 sweeps of the learned action.",
    }
    given: "Examples | None"
    truth: "Action | None"

    def agreement(self, params: LearnParameters, same_stream: bool) -> dict[str, Rule]:
        # The errors are those of sampling one learned action, and leave out the noise of learning it.
        return {"history.*": "ignored", "mean": 0.02, "width": 0.02}

    def needs(self, params: LearnParameters, context: Context) -> Needs:
        from latticebench.data.examples import read_examples
        from latticebench_tasks.phi4.learn import data

        self.truth = None if params.truth is None else load_action(params.truth)
        self.size, self.given = params.size or SIZES.get(params.generated or "", 0), None
        if params.generated in (None, "image"):
            examples = read_examples(params.data, params.size) if params.data else data.image(self.size)
            self.given = params.chosen(examples)
            count, shape = len(self.given.fields), self.given.fields.shape[1:]
        else:
            if params.generated == "action" and self.truth is None:
                self.truth = data.inhomogeneous(self.size, not params.symmetric, context.seed)
            if self.truth and params.size:
                require_size(self.truth, params.size)
            count, shape = params.samples or SAMPLES, self.truth.a.shape if self.truth else (self.size,) * 2
        if self.truth and self.truth.a.shape != shape:
            raise InputError(f"--truth has the shape {self.truth.a.shape}, and the data are {self.given}")
        if self.truth and (self.truth.links[2:].any() or (params.symmetric and self.truth.r.any())):
            raise InputError("--truth has terms that are not learned: diagonal links, or r with --symmetric")
        if (sites := math.prod(shape)) > MOST_SITES:
            raise InputError(
                f"an example has {sites:,} values, and the limit is {MOST_SITES:,}: lower --size"
            )
        images = bool(self.given and self.given.images)
        self.noise = IMAGE_NOISE * images if params.noise is None else params.noise
        if self.given:
            data.require_bounded(self.given.fields, self.noise)
        return Needs(2**28 + sites * (20 * count + 25_000))

    def examples(self, params: LearnParameters, context: Context) -> "Examples":
        from latticebench.phi4.sampling import FieldSampling
        from latticebench_tasks.phi4.learn import data

        if self.given:
            return self.given
        samples, kernel = params.samples or SAMPLES, context.kernels[FIELD_SAMPLE]
        examples = params.chosen(
            data.sampled(self.truth, FieldSampling(kernel, samples, context.seed, context.threads))
            if self.truth
            else data.gaussian(self.size, samples, context.seed)
        )
        data.require_bounded(examples.fields, self.noise)
        return examples

    def run(self, params: LearnParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.phi4.learn import evidence
        from latticebench_tasks.phi4.learn.ascent import Ascent, draw
        from latticebench_tasks.phi4.learn.terms import Terms

        examples, noise, linear = self.examples(params, context), self.noise, not params.symmetric
        terms, data = (
            Terms(examples.fields.shape[1:], linear),
            examples.fields.reshape(len(examples.fields), -1),
        )
        kernel = context.kernels[FIELD_SAMPLE]
        ascent = Ascent.start(
            terms, terms.means(data, noise), len(data), kernel, context.seed, context.threads
        )
        history = ascent.run(params.epochs, context.progress)

        context.progress.begin("Sampling the learned action")
        count = min(ascent.final_samples, max(128, VALUES_SHOWN // data.shape[1]))
        model = draw(ascent.chains, terms, ascent.thin, count, count).kept
        sweeps = evidence.sweeps_from_random(ascent.chains, data.min() - noise, data.max() + noise)
        checks = list(evidence.check_distribution(data, noise, model, linear))
        if len(data) == 1 and linear:
            checks.append(evidence.check_image(sweeps[-1], examples.fields[0], noise, ALARM))
        pictures = {"example": examples.unfold(examples.fields[0]), "fields": examples.unfold(sweeps)}
        arrays: dict[str, Any] = {"couplings": ascent.chains.action.arrays()}
        if examples.images or len(data) == 1:
            arrays["sweeps"] = pictures | {"sweeps": np.array(evidence.SWEEPS)}
        outcome = Outcome(
            {"history": pd.DataFrame(history), "distribution": evidence.distribution(data, noise, model)},
            checks,
            dict(zip(("mean", "width"), evidence.mean_and_width(model), strict=True)),
            arrays=arrays,
            notes=[
                f"Learned from {examples}" + f", with a width of {noise:g} on each value" * bool(noise) + "."
            ],
        )
        self.add_errors(outcome, ascent, data)
        if ascent.abandoned:
            detail = "they opened a well far from the data, so b is held at zero and the action is Gaussian"
            outcome.checks.append(Check("quartic terms", Status.INCONCLUSIVE, detail))
        return replace(
            outcome,
            checks=[convergence(ascent.converged, len(history)), *pending(outcome.checks, ascent.converged)],
        )

    def add_errors(self, outcome: Outcome, ascent: "Ascent", data: Any) -> None:
        from latticebench_tasks.phi4.learn import recovery
        from latticebench_tasks.phi4.learn.terms import unflatten

        if self.truth:
            outcome.arrays["truth"] = self.truth.arrays()
        reason = recovery.why_no_errors(*data.shape) or (
            None if ascent.converged and not ascent.abandoned else "the fit has not converged"
        )
        if reason:
            outcome.checks.extend([Check("recovery", Status.INCONCLUSIVE, reason)] * bool(self.truth))
            outcome.notes.extend([f"The couplings have no errors: {reason}."] * (len(data) > 1))
            return
        errors = recovery.coupling_errors(ascent, data, self.noise)
        outcome.arrays["coupling_errors"] = unflatten(errors, ascent.terms.shape).arrays()
        if self.truth:
            check, outcome.metrics["rms_deviation"] = recovery.check_recovery(
                ascent, errors, self.truth, ALARM
            )
            outcome.checks.append(check)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.learn import figures

        drawn = {"history": figures.draw_history(result), "couplings": figures.draw_couplings(result.arrays)}
        return drawn | (
            {"sweeps": figures.draw_sweeps(result.arrays["sweeps"])} if "sweeps" in result.arrays else {}
        )
