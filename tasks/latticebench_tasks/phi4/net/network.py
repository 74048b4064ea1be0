"""The bipartite action of equation 16 of Bachtis's paper.

    S = -sum w phi h + sum (r phi + a phi^2 + b phi^4) + sum (s h + m h^2 + n h^4)

Given one layer, the units of the other are independent, and each is drawn exactly.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]

QUADRATURE_REACH = 5  # In widths of the envelope.
MOST_TRIES = 10_000
NEWTON_STEPS = 40


@dataclass(frozen=True, eq=False)
class Layer:
    """Independent units x with the density exp(pull x - a x^2 - b x^4), where pull = field - linear.

    The field[batch, unit] comes from the other layer.
    """

    couplings: Values
    """Three rows, with a column for each unit: (r, a, b) if they are visible, and (s, m, n) if hidden."""
    binary: bool = False
    """Whether the units are -1 or +1, and have a linear term alone."""

    def envelope(self, pull: Values) -> Values:
        """Return the curvature A for which exp(pull x - A x^2) is the closest Gaussian above the density.

        Any A does, since b x^4 is above its tangent in x^2. The best solves A^3 - a A^2 - b A = b pull^2 / 2.
        """
        _, a, b = self.couplings
        if not b.any():
            return np.broadcast_to(a, pull.shape)
        constant = pull * pull * (b / 2)
        curvature = np.cbrt(constant) + (np.maximum(a, 0) + np.sqrt(b))
        for _ in range(NEWTON_STEPS):  # From above the root, so that A never falls below it.
            step = (((curvature - a) * curvature - b) * curvature - constant) / (
                (3 * curvature - 2 * a) * curvature - b
            )
            curvature -= step
            if (step < 0.05 * curvature).all():
                break
        return curvature

    def sample(self, field: Values, generator: np.random.Generator) -> Values:
        """Draw each unit exactly, by rejection from the envelope."""
        linear, a, b = self.couplings
        dtype = field.dtype
        pull = field - linear
        if self.binary:
            return np.where(2 * generator.random(pull.shape, dtype) - 1 < np.tanh(pull), 1, -1).astype(dtype)
        curvature = self.envelope(pull)
        centre = pull / (2 * curvature)
        width = 1 / np.sqrt(2 * curvature)
        values = centre + width * generator.standard_normal(pull.shape, dtype)
        if not b.any():
            return values
        slope = curvature - a

        def rejected(x: Values, slope: Values, b: Values) -> NDArray[np.intp]:
            return np.flatnonzero(excess(x, slope, b) > generator.standard_exponential(x.shape, dtype))

        remaining = rejected(values, slope, b)
        for _ in range(MOST_TRIES):
            if not remaining.size:
                return values
            again = centre.take(remaining) + width.take(remaining) * generator.standard_normal(
                remaining.size, dtype
            )
            values.put(remaining, again)
            remaining = remaining[rejected(again, slope.take(remaining), b[remaining % len(b)])]
        raise FloatingPointError("the network's couplings have diverged")

    def mean(self, field: Values) -> Values:
        """Return each unit's mean, by the trapezoidal rule with nodes closer than a well is wide."""
        linear, a, b = self.couplings
        pull = field - linear
        if self.binary:
            return np.tanh(pull)
        curvature = self.envelope(pull)
        centre = pull / (2 * curvature)
        width = 1 / np.sqrt(2 * curvature)
        if not b.any():
            return centre
        slope = curvature - a
        total = np.zeros_like(centre)
        moment = np.zeros_like(centre)
        narrowing = np.sqrt(1 + 2 * (slope / curvature).max())
        for node in np.linspace(
            -QUADRATURE_REACH, QUADRATURE_REACH, 1 + 2 * int(1.2 * QUADRATURE_REACH * narrowing)
        ).tolist():
            density = np.exp(-np.minimum(node**2 / 2 + excess(centre + width * node, slope, b), 70))
            total = total + density
            moment = moment + node * density
        return centre + width * moment / total

    def force(self, values: Values, field: Values) -> Values:
        """Return dS/dx for units that have these values."""
        linear, a, b = self.couplings
        return linear - field + values * (2 * a + 4 * b * values * values)


def excess(x: Values, slope: Values, b: Values) -> Values:
    """Return how far b x^4 lies above its tangent of this slope in x^2."""
    return np.square(2 * b * x * x - slope) * np.divide(0.25, b, out=np.zeros_like(b), where=b > 0)


@dataclass(frozen=True, eq=False)
class Network:
    """A visible layer phi and a hidden layer h, joined by the weights w."""

    w: Values
    """The weights, as [visible, hidden]."""
    visible: Layer
    hidden: Layer

    def hidden_given(self, phi: Values, generator: np.random.Generator) -> Values:
        return self.hidden.sample(phi @ self.w, generator)

    def visible_given(self, h: Values, generator: np.random.Generator) -> Values:
        return self.visible.sample(h @ self.w.T, generator)

    def reconstruct(self, phi: Values) -> Values:
        """Return the mean of the visible units, given the mean of the hidden ones."""
        return self.visible.mean(self.hidden.mean(phi @ self.w) @ self.w.T)

    def parts(self) -> tuple[Values, Values, Values]:
        """Return all that training changes: the weights, and each layer's own couplings."""
        return self.w, self.visible.couplings, self.hidden.couplings

    def with_parts(self, w: Values, visible: Values, hidden: Values) -> "Network":
        return Network(w, Layer(visible), Layer(hidden, self.hidden.binary))

    def arrays(self) -> dict[str, Values]:
        """Return the couplings under their names in equation 16."""
        return dict(zip("wrabsmn", [self.w, *self.visible.couplings, *self.hidden.couplings], strict=True))
