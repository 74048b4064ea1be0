"""Learn the couplings of a phi^4 action from data: section 3.2 of Bachtis's paper."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Experiment, Needs, Outcome, Rule
from latticebench.phi4 import FIELD_SAMPLE
from latticebench_tasks.phi4.learn.parameters import LearnParameters
from latticebench_tasks.shared.fitting import convergence, pending
from latticebench_tasks.shared.phi4_actions import load_action, require_shape

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.examples import Examples
    from latticebench.phi4.action import Action
    from latticebench.phi4.contract import Reals
    from latticebench_tasks.phi4.learn.ascent import Ascent

DEFAULT_SIZES = {"image": 42, "gaussian": 4, "action": 6}
DEFAULT_SAMPLES = 10_000
IMAGE_NOISE = 0.1
MOST_SITES = 2**17
VALUES_CHECKED = 2**20
ALARM = FALSE_ALARM_RATE / 2


class Loaded(NamedTuple):
    """What there is to learn from."""

    examples: "Examples | None"
    """The examples, or None if they are still to be drawn from `truth` or from a Gaussian."""
    samples: int
    shape: tuple[int, ...]
    noise: float
    """The width that each value is given."""
    truth: "Action | None"
    """The action that the examples are samples of, if that is known."""


def load_given(params: LearnParameters, truth: "Action | None") -> Loaded:
    """Read the user's data, or paint the default image."""
    from latticebench.data.examples import read_examples
    from latticebench_tasks.phi4.learn import data

    if params.data:
        examples = read_examples(params.data, params.size)
    else:
        examples = data.image(params.size or DEFAULT_SIZES["image"])
    examples = params.chosen(examples)
    shape = examples.fields.shape[1:]
    if truth and truth.a.shape != shape:
        raise InputError(f"--truth has the shape {truth.a.shape}, and the data are {examples}")
    noise = params.noise
    if noise is None:
        noise = IMAGE_NOISE if examples.images else 0.0
    return Loaded(examples, len(examples.fields), shape, noise, truth)


def plan_generated(params: LearnParameters, kind: str, truth: "Action | None", seed: int) -> Loaded:
    """Settle what the examples will be drawn from. Drawing them is work, and is left to the run."""
    from latticebench_tasks.phi4.learn import data

    size = params.size or DEFAULT_SIZES[kind]
    if kind == "action" and truth is None:
        truth = data.inhomogeneous(size, not params.symmetric, seed)
    if truth and params.size:
        require_shape(truth, (params.size, params.size))
    shape = truth.a.shape if truth else (size, size)
    return Loaded(None, params.samples or DEFAULT_SAMPLES, shape, params.noise or 0.0, truth)


def generate(params: LearnParameters, loaded: Loaded, context: Context) -> "Examples":
    """Draw the examples that `plan_generated` settled on."""
    from latticebench_tasks.phi4.learn import data
    from latticebench_tasks.shared.phi4_sampling import field_settings

    if loaded.truth:
        examples = data.sampled(loaded.truth, field_settings(context, loaded.samples))
    else:
        examples = data.gaussian(loaded.shape[0], loaded.samples, context.seed)
    examples = params.chosen(examples)
    data.require_bounded(examples.fields, loaded.noise)
    return examples


def assess_couplings(ascent: "Ascent", data: "Reals", loaded: Loaded) -> Outcome:
    """Give the learned couplings errors where that is possible, and compare them with any true ones."""
    from latticebench_tasks.phi4.learn import recovery
    from latticebench_tasks.phi4.learn.terms import unflatten

    outcome = Outcome({}, [])
    if loaded.truth:
        outcome.arrays["truth"] = loaded.truth.arrays()
    reason = recovery.why_no_errors(ascent, *data.shape)
    if reason:
        if loaded.truth:
            outcome.checks.append(Check("recovery", Status.INCONCLUSIVE, reason))
        if len(data) > 1:
            outcome.notes.append(f"The couplings have no errors: {reason}.")
        return outcome
    errors = recovery.coupling_errors(ascent, data, loaded.noise)
    outcome.arrays["coupling_errors"] = unflatten(errors, ascent.terms.shape).arrays()
    if loaded.truth:
        check, rms_deviation = recovery.check_recovery(ascent, errors, loaded.truth, ALARM)
        outcome.checks.append(check)
        outcome.metrics["rms_deviation"] = rms_deviation
    return outcome


class Phi4Learn(Experiment):
    parameters = LearnParameters
    kernels = (FIELD_SAMPLE,)
    headline: ClassVar = {"history": ["epoch", "samples", "mismatch", "noise"]}
    captions: ClassVar = {
        "history": "The fit's progress, and the learned distribution of the field beside the data's.",
        "couplings": "The learned couplings, against the true ones where those are known.",
        "sweeps": "The example, and a random field after 1, 10 and 50 sweeps of the learned action.",
    }

    def agreement(self, params: LearnParameters, same_stream: bool) -> dict[str, Rule]:
        # The errors are those of sampling one learned action, and leave out the noise of learning it.
        return {"history.*": "ignored", "mean": 0.02, "width": 0.02}

    def load(self, params: LearnParameters, context: Context) -> Loaded:
        from latticebench_tasks.phi4.learn.data import require_bounded

        truth = None if params.truth is None else load_action(params.truth)
        if params.generated is None or params.generated == "image":
            loaded = load_given(params, truth)
        else:
            loaded = plan_generated(params, params.generated, truth, context.seed)
        if truth and (truth.links[2:].any() or (params.symmetric and truth.r.any())):
            raise InputError("--truth has terms that are not learned: diagonal links, or r with --symmetric")
        sites = math.prod(loaded.shape)
        if sites > MOST_SITES:
            raise InputError(
                f"an example has {sites:,} values, and the limit is {MOST_SITES:,}: lower --size"
            )
        if loaded.examples:
            require_bounded(loaded.examples.fields, loaded.noise)
        return loaded

    def needs(self, params: LearnParameters, context: Context) -> Needs:
        loaded: Loaded = context.loaded
        return Needs(2**28 + math.prod(loaded.shape) * (20 * loaded.samples + 25_000))

    def run(self, params: LearnParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.phi4.learn import evidence
        from latticebench_tasks.phi4.learn.ascent import Ascent
        from latticebench_tasks.phi4.learn.draws import draw
        from latticebench_tasks.phi4.learn.terms import Terms

        loaded: Loaded = context.loaded
        noise = loaded.noise
        examples = loaded.examples or generate(params, loaded, context)
        data = examples.fields.reshape(len(examples.fields), -1)
        terms = Terms(loaded.shape, linear=not params.symmetric)
        kernel = context.kernels[FIELD_SAMPLE]
        ascent = Ascent.start(
            terms, terms.means(data, noise), len(data), kernel, context.seed, context.threads
        )
        history = ascent.run(params.epochs, context.progress)

        context.progress.begin("Sampling the learned action")
        count = min(ascent.final_samples, max(128, VALUES_CHECKED // data.shape[1]))
        model = draw(ascent.chains, terms, ascent.thin, count, count).kept
        sweeps = evidence.sweeps_from_random(ascent.chains, data.min() - noise, data.max() + noise)
        couplings = assess_couplings(ascent, data, loaded)

        checks = list(evidence.check_distribution(data, noise, model, terms.linear))
        if len(data) == 1 and terms.linear:
            checks.append(evidence.check_image(sweeps[-1], examples.fields[0], noise, ALARM))
        checks += couplings.checks
        if ascent.quartic_abandoned:
            detail = "they opened a well far from the data, so b is held at zero and the action is Gaussian"
            checks.append(Check("quartic terms", Status.INCONCLUSIVE, detail))

        arrays: dict[str, Any] = {"couplings": ascent.chains.action.arrays()}
        if examples.images or len(data) == 1:
            arrays["sweeps"] = {
                "example": examples.unfold(examples.fields[0]),
                "fields": examples.unfold(sweeps),
                "sweeps": np.array(evidence.SWEEPS),
            }
        mean, width = evidence.mean_and_width(model)
        blurring = f", with a width of {noise:g} on each value" if noise else ""
        return Outcome(
            {"history": pd.DataFrame(history), "distribution": evidence.distribution(data, noise, model)},
            [convergence(ascent.converged, len(history)), *pending(checks, ascent.converged)],
            {"mean": mean, "width": width} | couplings.metrics,
            arrays=arrays | couplings.arrays,
            notes=[f"Learned from {examples}{blurring}.", *couplings.notes],
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.learn import figures

        drawn = {"history": figures.draw_history(result), "couplings": figures.draw_couplings(result.arrays)}
        if "sweeps" in result.arrays:
            drawn["sweeps"] = figures.draw_sweeps(result.arrays["sweeps"])
        return drawn
