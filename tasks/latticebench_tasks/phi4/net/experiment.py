"""Train the phi^4 neural network: section 3.3 of Bachtis's paper."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Literal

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
    from latticebench_tasks.phi4.net.network import Network, Values

GENERATED = {"side": 32, "trained": 200, "unseen": 100}
NOISE_SHARES = 0.05, 0.3, 3  # The least, the default and the most, over the data's spread.
MOST_VALUES = 2**18
SCORED = 200
SHOWN = 8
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


def relative_error(network: "Network", phi: "Values") -> Metric:
    """The squared error of reconstruction over that of the mean image, which is phi = 0."""
    from latticebench_tasks.phi4.net.training import squared_errors

    phi = phi[:: -(-len(phi) // SCORED)]
    errors, plain = squared_errors(network, phi), np.mean(np.square(phi), axis=1, dtype=np.float64)
    if not plain.any():
        return Metric(math.nan, math.nan)
    ratio = errors.sum() / plain.sum()
    scatter = (errors - ratio * plain).std(ddof=1) if len(phi) > 1 else math.nan
    return Metric(float(ratio), float(scatter * len(phi) ** 0.5 / plain.sum()))


def check_features(w: "Values", phi: "Values") -> Check:
    """Features that look like the data are mixtures of them, and noise is not."""
    name, (examples, values) = "the features are mixtures of the examples", phi.shape
    if not w.shape[1] < examples <= values / 4:
        return Check(
            name, Status.UNSUPPORTED, "it needs more examples than hidden units, and far fewer than values"
        )
    share = np.square(np.linalg.qr(phi.T)[0].T @ w).sum() / np.square(w).sum()
    detail = f"{share:.0%} of them lies in the examples' span, against {examples / values:.0%} of noise"
    return Check(name, Status.PASS if share > 0.5 else Status.FAIL, detail)


class Phi4Net(Experiment):
    parameters = NetParameters
    headline: ClassVar = {"history": ["epoch", "reconstruction_error"]}
    captions: ClassVar = {
        "features": "What each hidden unit has learned: its couplings to the visible field.",
        "reconstructions": "Some examples, and the same rebuilt from the hidden units.",
        "history": "The reconstruction error through training, over that of the mean image.",
    }

    def needs(self, params: NetParameters, context: Context) -> Needs:
        from latticebench.data.examples import Examples, read_examples
        from latticebench_tasks.shared.pictures import faces

        if params.data is None:
            count, side = params.first or GENERATED["trained"], params.size or GENERATED["side"]
            if count * side**2 > 2**26:
                raise InputError("that is too many faces to generate: lower --first or --size")
            generator = np.random.default_rng(stream.derive_key(context.seed, "phi4-net", "faces"))
            every = Examples.of(faces(count + GENERATED["unseen"], side, generator), images=True)
            params = params.model_copy(update={"first": count})
        else:
            every = read_examples(params.data, params.size)
        self.examples = params.chosen(every)
        fields = self.examples.fields
        self.unseen = every.fields[len(fields) :]
        if fields[0].size > MOST_VALUES:
            raise InputError(
                f"an example has {fields[0].size:,} values, and the limit is {MOST_VALUES:,}: lower --size"
            )
        self.offset = fields.mean(axis=0, dtype=np.float64)
        self.scale = math.sqrt(fields.var(axis=0, dtype=np.float64).mean())
        if not self.scale:
            raise InputError(
                f"examples that differ are needed, and the data are {self.examples}: try phi4-learn"
            )
        least, usual, most = (share * self.scale for share in NOISE_SHARES)
        self.noise = params.noise or usual
        if not least <= self.noise <= most:
            raise InputError(f"for these data, --noise should be from {least:.3g} to {most:.3g}")
        return Needs(16 * every.fields.size + fields[0].size * (64 * params.hidden + 10_000))

    def standard(self, fields: "Values") -> "Values":
        return ((fields - self.offset) / self.scale).astype(np.float32).reshape(len(fields), -1)

    def run(self, params: NetParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.phi4.net import oracles
        from latticebench_tasks.phi4.net.training import Training, initial

        generator, phi = (
            np.random.default_rng(stream.derive_key(context.seed, "phi4-net")),
            self.standard(self.examples.fields),
        )
        training = Training(initial(params.units, phi.shape[1], params.hidden, generator))
        training.run(phi, self.noise / self.scale, params.epochs, generator, context.progress)

        context.progress.begin("Checking the network")
        network = training.network
        metrics = {"reconstruction_error": (error := relative_error(network, phi))}
        if len(self.unseen):
            metrics["unseen_reconstruction_error"] = relative_error(network, self.standard(self.unseen))
        detail = f"its squared error is {error.value:.3g} of the mean image's"
        claims = [
            Check(
                "reconstruction beats the mean image", Status.PASS if error.value < 1 else Status.FAIL, detail
            ),
            check_features(network.w, phi),
        ]
        checks = [
            convergence(training.converged, len(training.history)),
            *pending(claims, training.converged),
            *oracles.check_layers(network, phi, generator, ALARM),
        ]
        if params.units != "phi4":
            checks.append(oracles.check_closed_form(network, generator, ALARM))
        weights = network.arrays() | {"offset": self.offset, "scale": np.array(self.scale)}
        return Outcome(
            {"history": pd.DataFrame(training.history)},
            checks,
            metrics,
            arrays={"weights": weights, "pictures": self.pictures(network, phi)},
            notes=[
                f"Trained on {self.examples}, with a width of {self.noise:.3g} on each value.",
                "Reconstruction errors are squared, and over that of the mean image.",
            ],
        )

    def pictures(self, network: "Network", phi: "Values") -> dict[str, Any]:
        some, shape = slice(None, None, -(-len(phi) // SHOWN)), self.offset.shape
        fields = {
            "features": network.w.T.reshape(-1, *shape),
            "mean": self.offset,
            "examples": self.examples.fields[some],
            "reconstructions": self.offset + self.scale * network.reconstruct(phi[some]).reshape(-1, *shape),
        }
        return {name: self.examples.unfold(values) for name, values in fields.items()}

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.phi4.net import figures

        return {
            "features": figures.draw_features(result.arrays["pictures"]["features"]),
            "reconstructions": figures.draw_reconstructions(result.arrays["pictures"]),
            "history": figures.draw_history(result),
        }
