"""Equation 15 for the network, with the model's means taken one Gibbs step from the data.

That is contrastive divergence: G. Hinton, Neural Computation 14, 1771 (2002). Each gradient is divided
by its curvature in the conditional distributions, so one rate suits all the couplings and all data.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import eigh

from latticebench.progress import Progress
from latticebench_tasks.phi4.net.network import Layer, Network, Values

BATCH = 40
UPDATES = 25  # In an epoch.
RATE = 0.15
WATCHED = 64
PATIENCE = 3
PROGRESS = 0.01  # The fall in the error over PATIENCE epochs that still counts as learning.
RELAPSE = 0.1
LEAST_QUARTIC = 1e-5
LEAST_QUADRATIC = 1e-3
LEAST_VARIANCE = 0.02  # Of a binary unit, in setting its rate.
STIFFEST = 0.9999  # The largest correlation between Gaussian layers. At 1 they cannot be normalised.


def initial(units: str, visible: int, hidden: int, generator: np.random.Generator) -> Network:
    binary, quartic = units == "gaussian-bernoulli", 0.01 * (units == "phi4")

    def layer(count: int, quadratic: float) -> Values:
        return np.outer([0, quadratic, quartic], np.ones(count)).astype(np.float32)

    w = generator.standard_normal((visible, hidden), np.float32) * (0.3 / (visible**0.5 + hidden**0.5))
    return Network(w, Layer(layer(visible, 0.5)), Layer(layer(hidden, 0.5 * (not binary)), binary))


def precision(layer: Layer, values: Values) -> Values:
    """About the inverse of each real unit's conditional variance."""
    _, a, b = layer.couplings
    return 2 * np.maximum(a + 6 * b * np.mean(values * values, axis=0), np.sqrt(b))


def stepped(layer: Layer, data: Values, model: Values, stiffness: Values, least_quadratic: float) -> Values:
    """The layer's own couplings after one step. One that is zero by the choice of units stays so."""
    couplings, rate = layer.couplings.copy(), RATE * stiffness
    couplings[0] += rate * (model - data).mean(axis=0)
    if layer.binary:
        return couplings
    ours, theirs = data * data, model * model
    couplings[1] += rate * (theirs - ours).mean(axis=0) / (2 * (theirs + ours).mean(axis=0))
    couplings[1] = np.maximum(couplings[1], least_quadratic)
    if couplings[2].any():
        ours4, theirs4 = ours * ours, theirs * theirs
        change = rate * (theirs4 - ours4).mean(axis=0) / (8 * (theirs4 * theirs + ours4 * ours).mean(axis=0))
        couplings[2] = np.maximum(
            np.clip(couplings[2] + change, couplings[2] / 2, 2 * couplings[2]), LEAST_QUARTIC
        )
    return couplings


def bounded(w: Values, a: Values, m: Values) -> Values:
    """w, shrunk along any direction in which two Gaussian layers could not be normalised."""
    scale = 2 * np.sqrt(np.outer(a, m))
    squares, directions = eigh((scaled := w.astype(np.float64) / scale).T @ scaled)
    shrinking = STIFFEST / np.sqrt(np.maximum(squares, STIFFEST**2))
    return (scaled @ (directions * shrinking @ directions.T) * scale).astype(w.dtype)


def weight_step(phi: Values, h: Values, stiffness: Values, hidden_stiffness: Values) -> Values:
    """For the data's rows and then the model's, whose h are negated, so that the gradient G is phi^T h.

    In units of the conditional widths, the step X solves <phi phi> X + X <h h> = G. It lies in the span of
    the rows, so no visible-by-visible matrix is formed.
    """
    phi, h = phi * np.sqrt(stiffness), (h * np.sqrt(hidden_stiffness)).astype(np.float64)
    (first, rows), (second, units) = (
        np.linalg.eigh(x.astype(np.float64) / len(h)) for x in (phi @ phi.T, h.T @ h)
    )
    mixture = rows @ (rows.T @ h @ units / (1 + np.add.outer(first, second).clip(0))) @ units.T
    mixture *= 2 / len(h) * np.sqrt(hidden_stiffness)
    return np.sqrt(stiffness)[:, None] * (phi.T @ mixture.astype(phi.dtype))


def update(network: Network, phi: Values, generator: np.random.Generator) -> Network:
    h = network.hidden_given(phi, generator)
    dreamed = network.visible_given(h, generator)
    echo = network.hidden_given(dreamed, generator)
    stiffness, hidden_stiffness = precision(network.visible, phi), precision(network.hidden, h)
    if network.hidden.binary:
        hidden_stiffness = 1 / (
            1 + LEAST_VARIANCE - np.square(network.hidden.mean(phi @ network.w)).mean(axis=0)
        )
    w = network.w + RATE * weight_step(
        np.vstack([phi, dreamed]), np.vstack([h, -echo]), stiffness, hidden_stiffness
    )
    quartic = network.hidden.couplings[2].any()
    visible = stepped(network.visible, phi, dreamed, stiffness, LEAST_QUADRATIC)
    hidden = stepped(network.hidden, h, echo, hidden_stiffness, -np.inf if quartic else LEAST_QUADRATIC)
    if not (quartic or network.hidden.binary):
        w = bounded(w, visible[1], hidden[1])
    return network.with_parts(w, visible, hidden)


def squared_errors(network: Network, phi: Values) -> Values:
    """Of each example's reconstruction, per value."""
    return np.square(network.reconstruct(phi) - phi).astype(np.float64).mean(axis=1)


def levelled(errors: list[float]) -> bool:
    """Whether the last few errors are no better than the best before them, and not much worse."""
    best, recent = min(errors[:-PATIENCE], default=np.inf), errors[-PATIENCE:]
    return (1 - PROGRESS) * best < min(recent) and max(recent) < (1 + RELAPSE) * best


@dataclass
class Training:
    network: Network
    """The mean over the last epoch's updates, which has less noise than any one of them."""
    history: list[dict[str, Any]] = field(default_factory=list)
    converged: bool = False

    def run(
        self, data: Values, noise: float, epochs: int, generator: np.random.Generator, progress: Progress
    ) -> None:
        current, watched = self.network, data[:: -(-len(data) // WATCHED)]
        errors: list[float] = []
        progress.begin("Training", epochs)
        while len(errors) < epochs and not self.converged:
            sums = [np.zeros_like(part) for part in current.parts()]
            for _ in range(UPDATES):
                rows = generator.choice(len(data), BATCH, replace=len(data) < BATCH)
                blur = noise * generator.standard_normal((BATCH, data.shape[1]), np.float32)
                current = update(current, data[rows] + blur, generator)
                sums = [total + part for total, part in zip(sums, current.parts(), strict=True)]
            self.network = current.with_parts(*(total / UPDATES for total in sums))
            errors.append(float(squared_errors(self.network, watched).mean()))
            self.history.append({"epoch": len(errors), "reconstruction_error": errors[-1]})
            self.converged = levelled([error + noise**2 for error in errors])
            progress.advance(1)
