"""Train the phi^4 neural network: section 3.3 of Bachtis's paper."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, Check, Status
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.sampling import stream
from latticebench.statistics.metric import Metric
from latticebench_tasks.shared.fitting import convergence, pending
from latticebench_tasks.shared.phi4_examples import ExampleOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.examples import Examples
    from latticebench_tasks.phi4.net.network import Network, Values

FACE_SIDE, FACES_TRAINED, FACES_UNSEEN = 32, 200, 100
LEAST_NOISE, DEFAULT_NOISE, MOST_NOISE = 0.05, 0.3, 3  # In units of the data's spread.
MOST_VALUES = 2**18
EXAMPLES_SCORED = 200
EXAMPLES_SHOWN = 8
ALARM = FALSE_ALARM_RATE / 3


class NetParameters(ExampleOptions):
    hidden: int = Field(default=16, ge=1, le=1024, description="Hidden units.")
    units: Literal["phi4", "gaussian-gaussian", "gaussian-bernoulli"] = Field(
        default="phi4", description="The full action, or one of its special cases."
    )
    noise: float | None = Field(
        default=None, gt=0, description="The width of each value of the data. Default: 0.3 of their spread."
    )
    epochs: int = Field(default=200, ge=1, le=10**6, description="At most. Each is 25 updates.")


class Loaded(NamedTuple):
    """The data, and how they are scaled for the network."""

    examples: "Examples"
    unseen: "Values"
    """The fields that are left out of training."""
    offset: "Values"
    """The mean example."""
    scale: float
    """The rms spread of the examples about their mean."""
    noise: float

    def standardise(self, fields: "Values") -> "Values":
        """Turn fields into the visible layer's phi[example, unit]."""
        return ((fields - self.offset) / self.scale).astype(np.float32).reshape(len(fields), -1)


def split_examples(params: NetParameters, seed: int) -> tuple["Examples", "Values"]:
    """Read or generate the data. Return the examples to train on, and the fields of the rest."""
    from latticebench.data.examples import Examples, read_examples
    from latticebench_tasks.shared.pictures import faces

    if params.data is None:
        count = params.first or FACES_TRAINED
        side = params.size or FACE_SIDE
        if count * side**2 > 2**26:
            raise InputError("that is too many faces to generate: lower --first or --size")
        generator = np.random.default_rng(stream.derive_key(seed, "phi4-net", "faces"))
        everything = Examples.of(faces(count + FACES_UNSEEN, side, generator), images=True)
        params = params.model_copy(update={"first": count})
    else:
        everything = read_examples(params.data, params.size)
    examples = params.chosen(everything)
    return examples, everything.fields[len(examples.fields) :]


def relative_error(network: "Network", phi: "Values") -> Metric:
    """Return the squared error of reconstruction over that of the mean image, which is phi = 0."""
    from latticebench_tasks.phi4.net.training import squared_errors

    phi = phi[:: math.ceil(len(phi) / EXAMPLES_SCORED)]
    errors = squared_errors(network, phi)
    baseline = np.mean(np.square(phi), axis=1, dtype=np.float64)
    if not baseline.any():
        return Metric(math.nan, math.nan)
    ratio = errors.sum() / baseline.sum()
    scatter = (errors - ratio * baseline).std(ddof=1) if len(phi) > 1 else math.nan
    return Metric(float(ratio), float(scatter * len(phi) ** 0.5 / baseline.sum()))


def check_reconstruction(error: Metric) -> Check:
    status = Status.PASS if error.value < 1 else Status.FAIL
    detail = f"its squared error is {error.value:.3g} of the mean image's"
    return Check("reconstruction beats the mean image", status, detail)


def check_features(w: "Values", phi: "Values") -> Check:
    """Check that the weights lie mostly in the span of the examples, as noise would not."""
    name = "the features are mixtures of the examples"
    examples, values = phi.shape
    if not w.shape[1] < examples <= values / 4:
        return Check(
            name, Status.UNSUPPORTED, "it needs more examples than hidden units, and far fewer than values"
        )
    share = np.square(np.linalg.qr(phi.T)[0].T @ w).sum() / np.square(w).sum()
    detail = f"{share:.0%} of them lies in the examples' span, against {examples / values:.0%} of noise"
    return Check(name, Status.PASS if share > 0.5 else Status.FAIL, detail)


def pictures(network: "Network", phi: "Values", loaded: Loaded) -> dict[str, Any]:
    """Return the features, the mean image, and a few examples with their reconstructions."""
    shown = slice(None, None, math.ceil(len(phi) / EXAMPLES_SHOWN))
    shape = loaded.offset.shape
    fields = {
        "features": network.w.T.reshape(-1, *shape),
        "mean": loaded.offset,
        "examples": loaded.examples.fields[shown],
        "reconstructions": loaded.offset + loaded.scale * network.reconstruct(phi[shown]).reshape(-1, *shape),
    }
    return {name: loaded.examples.unfold(values) for name, values in fields.items()}


class Phi4Net(Experiment):
    parameters = NetParameters
    headline: ClassVar = {"history": ["epoch", "reconstruction_error"]}
    captions: ClassVar = {
        "features": "What each hidden unit has learned: its couplings to the visible field.",
        "reconstructions": "Some examples, and the same rebuilt from the hidden units.",
        "history": "The reconstruction error through training, over that of the mean image.",
    }

    def load(self, params: NetParameters, context: Context) -> Loaded:
        examples, unseen = split_examples(params, context.seed)
        fields = examples.fields
        if fields[0].size > MOST_VALUES:
            raise InputError(
                f"an example has {fields[0].size:,} values, and the limit is {MOST_VALUES:,}: lower --size"
            )
        scale = math.sqrt(fields.var(axis=0, dtype=np.float64).mean())
        if not scale:
            raise InputError(f"examples that differ are needed, and the data are {examples}: try phi4-learn")
        noise = params.noise or DEFAULT_NOISE * scale
        least, most = LEAST_NOISE * scale, MOST_NOISE * scale
        if not least <= noise <= most:
            raise InputError(f"for these data, --noise should be from {least:.3g} to {most:.3g}")
        return Loaded(examples, unseen, fields.mean(axis=0, dtype=np.float64), scale, noise)

    def needs(self, params: NetParameters, context: Context) -> Needs:
        loaded: Loaded = context.loaded
        values = loaded.examples.fields.size + loaded.unseen.size
        return Needs(16 * values + loaded.offset.size * (64 * params.hidden + 10_000))

    def run(self, params: NetParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.phi4.net import oracles
        from latticebench_tasks.phi4.net.training import initial_network, train

        loaded: Loaded = context.loaded
        generator = np.random.default_rng(stream.derive_key(context.seed, "phi4-net"))
        phi = loaded.standardise(loaded.examples.fields)
        start = initial_network(params.units, phi.shape[1], params.hidden, generator)
        network, errors, converged = train(
            start, phi, loaded.noise / loaded.scale, params.epochs, generator, context.progress
        )

        context.progress.begin("Checking the network")
        error = relative_error(network, phi)
        metrics = {"reconstruction_error": error}
        if len(loaded.unseen):
            metrics["unseen_reconstruction_error"] = relative_error(
                network, loaded.standardise(loaded.unseen)
            )
        checks = [
            convergence(converged, len(errors)),
            *pending([check_reconstruction(error), check_features(network.w, phi)], converged),
            *oracles.check_layers(network, phi, generator, ALARM),
        ]
        if params.units != "phi4":
            checks.append(oracles.check_closed_form(network, generator, ALARM))
        weights = network.arrays() | {"offset": loaded.offset, "scale": np.array(loaded.scale)}
        return Outcome(
            {"history": pd.DataFrame({"epoch": range(1, len(errors) + 1), "reconstruction_error": errors})},
            checks,
            metrics,
            arrays={"weights": weights, "pictures": pictures(network, phi, loaded)},
            notes=[
                f"Trained on {loaded.examples}, with a width of {loaded.noise:.3g} on each value.",
                "Reconstruction errors are squared, and over that of the mean image.",
            ],
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.net import figures

        return {
            "features": figures.draw_features(result.arrays["pictures"]["features"]),
            "reconstructions": figures.draw_reconstructions(result.arrays["pictures"]),
            "history": figures.draw_history(result),
        }
