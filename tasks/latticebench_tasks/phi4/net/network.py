"""The bipartite action of equation 16 of Bachtis's paper.

    S = -sum w phi h + sum (r phi + a phi^2 + b phi^4) + sum (s h + m h^2 + n h^4)

Given one layer, the units of the other are independent, and each is drawn exactly.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]

REACH = 5  # Of the quadrature, in widths of the envelope.
MOST_TRIES = 10_000
NEWTON_STEPS = 40


@dataclass(frozen=True, eq=False)
class Layer:
    """Units with the density exp(field x - linear x - a x^2 - b x^4), for field[batch, unit]."""

    couplings: Values
    """[(linear, a, b), unit]."""
    binary: bool = False
    """Whether the units are -1 or +1, and have a linear term alone."""

    def envelope(self, pull: Values) -> Values:
        """The A for which exp(pull x - A x^2) is the closest Gaussian above the density.

        Any A does, since b x^4 is above its tangent in x^2. The best solves A^3 - a A^2 - b A = b pull^2 / 2.
        """
        _, a, b = self.couplings
        if not b.any():
            return np.broadcast_to(a, pull.shape)
        push = pull * pull * (b / 2)
        found = np.cbrt(push) + (np.maximum(a, 0) + np.sqrt(b))
        for _ in range(NEWTON_STEPS):  # From above the root, so that A never falls below it.
            step = (((found - a) * found - b) * found - push) / ((3 * found - 2 * a) * found - b)
            found -= step
            if (step < 0.05 * found).all():
                break
        return found

    def sample(self, field: Values, generator: np.random.Generator) -> Values:
        """By rejection from the envelope."""
        (linear, a, b), kind = self.couplings, field.dtype
        pull = field - linear
        if self.binary:
            return np.where(2 * generator.random(pull.shape, kind) - 1 < np.tanh(pull), 1, -1).astype(kind)
        curvature = self.envelope(pull)
        centre, width = pull / (2 * curvature), 1 / np.sqrt(2 * curvature)
        values = centre + width * generator.standard_normal(pull.shape, kind)
        if not b.any():
            return values
        slope = curvature - a

        def refused(x: Values, slope: Values, b: Values) -> NDArray[np.intp]:
            return np.flatnonzero(excess(x, slope, b) > generator.standard_exponential(x.shape, kind))

        left = refused(values, slope, b)
        for _ in range(MOST_TRIES):
            if not left.size:
                return values
            again = centre.take(left) + width.take(left) * generator.standard_normal(left.size, kind)
            values.put(left, again)
            left = left[refused(again, slope.take(left), b[left % len(b)])]
        raise FloatingPointError("the network's couplings have diverged")

    def mean(self, field: Values) -> Values:
        """By the trapezoidal rule over the envelope, with nodes closer than a well is wide."""
        linear, a, b = self.couplings
        pull = field - linear
        if self.binary:
            return np.tanh(pull)
        curvature = self.envelope(pull)
        centre, width = pull / (2 * curvature), 1 / np.sqrt(2 * curvature)
        if not b.any():
            return centre
        total, moment, slope = np.zeros_like(centre), np.zeros_like(centre), curvature - a
        narrowing = np.sqrt(1 + 2 * (slope / curvature).max())
        for node in np.linspace(-REACH, REACH, 1 + 2 * int(1.2 * REACH * narrowing)).tolist():
            share = np.exp(-np.minimum(node**2 / 2 + excess(centre + width * node, slope, b), 70))
            total, moment = total + share, moment + node * share
        return centre + width * moment / total

    def force(self, values: Values, field: Values) -> Values:
        """dS/dx."""
        linear, a, b = self.couplings
        return linear - field + values * (2 * a + 4 * b * values * values)


def excess(x: Values, slope: Values, b: Values) -> Values:
    """How far b x^4 lies above its tangent of this slope in x^2."""
    return np.square(2 * b * x * x - slope) * np.divide(0.25, b, out=np.zeros_like(b), where=b > 0)


@dataclass(frozen=True, eq=False)
class Network:
    w: Values
    """[visible, hidden]."""
    visible: Layer
    hidden: Layer

    def hidden_given(self, phi: Values, generator: np.random.Generator) -> Values:
        return self.hidden.sample(phi @ self.w, generator)

    def visible_given(self, h: Values, generator: np.random.Generator) -> Values:
        return self.visible.sample(h @ self.w.T, generator)

    def reconstruct(self, phi: Values) -> Values:
        """The mean of the visible units, given the mean of the hidden ones."""
        return self.visible.mean(self.hidden.mean(phi @ self.w) @ self.w.T)

    def parts(self) -> tuple[Values, Values, Values]:
        return self.w, self.visible.couplings, self.hidden.couplings

    def with_parts(self, w: Values, visible: Values, hidden: Values) -> "Network":
        return Network(w, Layer(visible), Layer(hidden, self.hidden.binary))

    def arrays(self) -> dict[str, Values]:
        return dict(zip("wrabsmn", [self.w, *self.visible.couplings, *self.hidden.couplings], strict=True))
