"""Train the network by equation 15, with the model's means taken one Gibbs step from the data.

That is contrastive divergence: G. Hinton, Neural Computation 14, 1771 (2002). Each gradient is divided
by its curvature in the conditional distributions, so one rate suits all the couplings and all data.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from latticebench.progress import Progress
from latticebench_tasks.phi4.net.network import Layer, Network, Values

BATCH = 40
UPDATES_AN_EPOCH = 25
RATE = 0.15
EXAMPLES_WATCHED = 64
PATIENCE = 3
LEAST_IMPROVEMENT = 0.01  # The relative fall in the error over PATIENCE epochs that still counts as learning.
MOST_WORSENING = 0.1
LEAST_QUARTIC = 1e-5
LEAST_QUADRATIC = 1e-3
LEAST_VARIANCE = 0.02  # Of a binary unit, in setting its rate.
MOST_CORRELATION = 0.9999  # Between Gaussian layers. At 1 they cannot be normalised.


def initial_network(units: str, visible: int, hidden: int, generator: np.random.Generator) -> Network:
    """Return nearly independent units of about unit variance."""
    binary = units == "gaussian-bernoulli"
    quartic = 0.01 if units == "phi4" else 0.0

    def couplings(count: int, quadratic: float) -> Values:
        return np.outer([0, quadratic, quartic], np.ones(count)).astype(np.float32)

    w = generator.standard_normal((visible, hidden), np.float32) * (0.3 / (visible**0.5 + hidden**0.5))
    return Network(w, Layer(couplings(visible, 0.5)), Layer(couplings(hidden, 0 if binary else 0.5), binary))


def estimate_precision(layer: Layer, values: Values) -> Values:
    """Estimate the inverse of each real unit's conditional variance."""
    _, a, b = layer.couplings
    return 2 * np.maximum(a + 6 * b * np.mean(values * values, axis=0), np.sqrt(b))


def step_layer(
    layer: Layer, data: Values, model: Values, precision: Values, least_quadratic: float
) -> Values:
    """Return a layer's own couplings after one step. One that is zero by the choice of units stays so.

    The gradient of the coupling of x^k is the mean of x^k under the model less that under the data.
    """
    couplings = layer.couplings.copy()
    linear, a, b = couplings  # These are views, which are changed in place.
    rate = RATE * precision
    linear += rate * (model - data).mean(axis=0)
    if layer.binary:
        return couplings
    data2, model2 = data * data, model * model
    a += rate * (model2 - data2).mean(axis=0) / (2 * (model2 + data2).mean(axis=0))
    a[:] = np.maximum(a, least_quadratic)
    if b.any():
        data4, model4 = data2 * data2, model2 * model2
        change = rate * (model4 - data4).mean(axis=0) / (8 * (model4 * model2 + data4 * data2).mean(axis=0))
        b[:] = np.maximum(np.clip(b + change, b / 2, 2 * b), LEAST_QUARTIC)
    return couplings


def keep_normalisable(w: Values, a: Values, m: Values) -> Values:
    """Shrink w along any direction in which two Gaussian layers could not be normalised."""
    scale = 2 * np.sqrt(np.outer(a, m))
    scaled = w.astype(np.float64) / scale
    squared_correlations, directions = eigh(scaled.T @ scaled)
    shrinking = MOST_CORRELATION / np.sqrt(np.maximum(squared_correlations, MOST_CORRELATION**2))
    return (scaled @ (directions * shrinking @ directions.T) * scale).astype(w.dtype)


def weight_step(phi: Values, h: Values, visible_precision: Values, hidden_precision: Values) -> Values:
    """Return the step of the weights, for the data's rows followed by the model's.

    The model's h must be negated, so that the gradient G is phi^T h. In units of the conditional widths,
    the step X solves X + <phi phi> X + X <h h> = G. It lies in the span of the rows, so no
    visible-by-visible matrix is formed.
    """
    phi = phi * np.sqrt(visible_precision)
    h = (h * np.sqrt(hidden_precision)).astype(np.float64)
    row_variances, row_axes = np.linalg.eigh((phi @ phi.T).astype(np.float64) / len(h))
    hidden_variances, hidden_axes = np.linalg.eigh(h.T @ h / len(h))
    curvatures = 1 + np.add.outer(row_variances, hidden_variances).clip(0)
    mixture = row_axes @ (row_axes.T @ h @ hidden_axes / curvatures) @ hidden_axes.T
    mixture *= 2 / len(h) * np.sqrt(hidden_precision)
    return np.sqrt(visible_precision)[:, None] * (phi.T @ mixture.astype(phi.dtype))


def update(network: Network, phi: Values, generator: np.random.Generator) -> Network:
    """Take one step of contrastive divergence on a batch of data."""
    h = network.hidden_given(phi, generator)
    model_phi = network.visible_given(h, generator)
    model_h = network.hidden_given(model_phi, generator)

    visible_precision = estimate_precision(network.visible, phi)
    if network.hidden.binary:
        mean_square = np.square(network.hidden.mean(phi @ network.w)).mean(axis=0)
        hidden_precision = 1 / (1 + LEAST_VARIANCE - mean_square)
    else:
        hidden_precision = estimate_precision(network.hidden, h)

    w = network.w + RATE * weight_step(
        np.vstack([phi, model_phi]), np.vstack([h, -model_h]), visible_precision, hidden_precision
    )
    quartic = network.hidden.couplings[2].any()
    visible = step_layer(network.visible, phi, model_phi, visible_precision, LEAST_QUADRATIC)
    hidden = step_layer(network.hidden, h, model_h, hidden_precision, -np.inf if quartic else LEAST_QUADRATIC)
    if not (quartic or network.hidden.binary):
        w = keep_normalisable(w, visible[1], hidden[1])
    return network.with_parts(w, visible, hidden)


def squared_errors(network: Network, phi: Values) -> Values:
    """Return the mean squared error of each example's reconstruction."""
    return np.square(network.reconstruct(phi) - phi).astype(np.float64).mean(axis=1)


def levelled(errors: list[float]) -> bool:
    """Tell whether the last few errors are no better than the best before them, and not much worse."""
    best = min(errors[:-PATIENCE], default=np.inf)
    recent = errors[-PATIENCE:]
    return (1 - LEAST_IMPROVEMENT) * best < min(recent) and max(recent) < (1 + MOST_WORSENING) * best


class Training(NamedTuple):
    network: Network
    """The mean over the last epoch's updates, which has less noise than any one of them."""
    errors: list[float]
    """The reconstruction error after each epoch."""
    converged: bool


def train(
    network: Network,
    data: Values,
    noise: float,
    epochs: int,
    generator: np.random.Generator,
    progress: Progress,
) -> Training:
    """Train on random batches of the data, blurred by Gaussian noise, until the error levels off."""
    watched = data[:: math.ceil(len(data) / EXAMPLES_WATCHED)]
    averaged = network
    errors: list[float] = []
    converged = False
    progress.begin("Training", epochs)
    while len(errors) < epochs and not converged:
        sums = [np.zeros_like(part) for part in network.parts()]
        for _ in range(UPDATES_AN_EPOCH):
            rows = generator.choice(len(data), BATCH, replace=len(data) < BATCH)
            blur = noise * generator.standard_normal((BATCH, data.shape[1]), np.float32)
            network = update(network, data[rows] + blur, generator)
            sums = [total + part for total, part in zip(sums, network.parts(), strict=True)]
        averaged = network.with_parts(*(total / UPDATES_AN_EPOCH for total in sums))
        errors.append(float(squared_errors(averaged, watched).mean()))
        converged = levelled([error + noise**2 for error in errors])
        progress.advance(1)
    return Training(averaged, errors, converged)
