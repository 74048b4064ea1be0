"""The autoencoder: spins -> tanh layer -> latent units -> tanh layer -> spins.

It has no biases, so reversing every spin reverses every unit. The squared error needs the spins only
through products with a few vectors, which the `spin-matrix` kernel forms without unpacking them.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from latticebench.matrix.contract import Matrix
from latticebench.plugins.guards import checked
from latticebench.statistics.autocorrelation import Floats

WIDTH = 4  # Units in each tanh layer.
PATIENCE = 12  # Epochs for each latent unit. The loss rests on a saddle before it finds the second.
LEAST_IMPROVEMENT = 1e-4  # The fall in the loss over that many epochs that still counts as learning.
WEIGHT_DECAY = 1e-5


class ScaledSpins(NamedTuple):
    """An open matrix S[samples, sites], with its rows scaled to unit length."""

    matrix: Matrix
    samples: int
    sites: int

    def project(self, vectors: Floats) -> Floats:
        """Return the overlap of each vector with each sample, as [vector, sample]."""
        found = self.matrix.project(np.ascontiguousarray(vectors))
        return checked(found, "project", (len(vectors), self.samples), np.float64) / self.sites**0.5

    def combine(self, weights: Floats) -> Floats:
        """Return a weighted sum of the samples for each row of weights, as [row, site]."""
        found = [checked(self.matrix.combine(row), "combine", (self.sites,), np.float64) for row in weights]
        return np.array(found) / self.sites**0.5


class Network(NamedTuple):
    """The weights. Spins s are encoded as z = w2 tanh(w1 s / L), and rebuilt as L w4^T tanh(w3 z)."""

    w1: Floats
    w2: Floats
    w3: Floats
    w4: Floats

    @classmethod
    def random(cls, sites: int, latent: int, generator: np.random.Generator) -> Self:
        small = 0.05 / sites**0.5
        return cls(
            w1=generator.normal(0, small, (WIDTH, sites)),
            w2=generator.normal(0, 0.5, (latent, WIDTH)),
            w3=generator.normal(0, 0.5, (WIDTH, latent)),
            w4=generator.normal(0, small, (WIDTH, sites)),
        )

    def flat(self) -> Floats:
        return np.concatenate([layer.ravel() for layer in self])

    def like(self, flat: Floats) -> "Network":
        """Return a network of this one's shape, with the weights of a flat vector."""
        parts = np.split(flat, np.cumsum([layer.size for layer in self[:-1]]))
        return Network(*(part.reshape(layer.shape) for part, layer in zip(parts, self, strict=True)))

    def encode(self, spins: ScaledSpins) -> Floats:
        """Return the latent variables, as [unit, sample]."""
        return self.w2 @ np.tanh(spins.project(self.w1))

    def loss(self, spins: ScaledSpins) -> tuple[float, "Network"]:
        """Return the mean squared error of a spin, which is 1 for no reconstruction, and its gradient."""
        inputs, overlaps = np.split(spins.project(np.vstack([self.w1, self.w4])), 2)
        inner = np.tanh(inputs)
        latent = self.w2 @ inner
        outer = np.tanh(self.w3 @ latent)
        rebuilt_overlaps = self.w4 @ self.w4.T @ outer
        loss = 1 + np.vdot(outer, rebuilt_overlaps - 2 * overlaps) / spins.samples

        # Backpropagation: each at_x is the derivative of the loss by the input of the layer x.
        scale = 2 / spins.samples
        at_outer = scale * (rebuilt_overlaps - overlaps) * (1 - outer**2)
        at_latent = self.w3.T @ at_outer
        at_inner = self.w2.T @ at_latent * (1 - inner**2)
        gradient = Network(
            w1=spins.combine(at_inner),
            w2=at_latent @ inner.T,
            w3=at_outer @ latent.T,
            w4=scale * (outer @ outer.T @ self.w4 - spins.combine(outer)),
        )
        return float(loss), gradient

    def aligned(self, spins: ScaledSpins) -> "Network":
        """Return the same network, with latent units that are uncorrelated and in order of what they explain.

        Training fixes them only up to a linear map. In this basis, each is the amplitude of a pattern of
        spins with mean square 1, whose largest entry is positive.
        """
        latent = self.encode(spins)
        variances, axes = np.linalg.eigh(latent @ latent.T / spins.samples)
        whitening = (axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1]) + 1e-200)).T
        rotation, strengths, patterns = np.linalg.svd(
            spins.combine(whitening @ latent) / spins.samples, full_matrices=False
        )
        signs = np.sign(np.take_along_axis(patterns, np.abs(patterns).argmax(axis=1)[:, None], 1))
        change = signs * strengths[:, None] * (rotation.T @ whitening)
        return self._replace(w2=change @ self.w2, w3=self.w3 @ np.linalg.pinv(change))

    def order(self, latent: Floats, direction: Floats) -> Floats:
        """Return the overlap of each reconstruction with a pattern of unit length."""
        return (self.w4 @ direction) @ np.tanh(self.w3 @ latent)


def train(
    network: Network, spins: ScaledSpins, epochs: int, advance: Callable[[float], None]
) -> tuple[Network, list[float], bool]:
    """Train by L-BFGS on all the samples at once.

    Return the network, the loss after each epoch, and whether the loss levelled off.
    """
    losses: list[float] = []

    def levelled() -> bool:
        wait = PATIENCE * len(network.w2)
        return len(losses) > 2 * wait and losses[-wait - 1] - losses[-1] < LEAST_IMPROVEMENT

    def objective(flat: Floats) -> tuple[float, Floats]:
        loss, gradient = network.like(flat).loss(spins)
        return loss + WEIGHT_DECAY * float(flat @ flat), gradient.flat() + 2 * WEIGHT_DECAY * flat

    def record(intermediate_result: OptimizeResult) -> None:
        losses.append(float(intermediate_result.fun))
        advance(1)
        if levelled():
            raise StopIteration

    options = {"maxiter": epochs, "maxfun": 20 * epochs + 20, "gtol": 1e-12, "ftol": 1e-14}
    found = minimize(objective, network.flat(), jac=True, method="L-BFGS-B", callback=record, options=options)
    return network.like(found.x), losses, levelled() or bool(found.success)
