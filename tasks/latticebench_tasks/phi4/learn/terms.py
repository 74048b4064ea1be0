"""The terms dS/dtheta of the action that is learned, which is linear in its couplings theta.

    S = sum_i (r_i phi_i + a_i phi_i^2 + b_i phi_i^4) - sum_<ij> w_ij phi_i phi_j

The vector theta holds five kinds of coupling, each for every site: r, a, w to the right, w down, and b.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from latticebench.phi4.action import Action
from latticebench.statistics.autocorrelation import Floats

R, A, RIGHT, DOWN, B = KINDS = range(5)
VALUES_IN_CACHE = 2**16
RIDGE = 1e-13


def flatten(action: Action) -> Floats:
    """Return the vector theta of an action's couplings."""
    return np.concatenate([[action.r, action.a], action.links, [action.b]]).ravel()


def unflatten(theta: Floats, shape: tuple[int, ...]) -> Action:
    r, a, right, down, b = theta.reshape(len(KINDS), *shape)
    return Action(np.array([right, down]), a, b, r)


@dataclass(frozen=True)
class Terms:
    """The terms of a lattice of one shape, and their statistics over samples."""

    shape: tuple[int, ...]
    linear: bool
    """Whether r is learned. If not, it stays at zero."""

    @cached_property
    def index(self) -> NDArray[np.int64]:
        """The place of each coupling in theta, as [kind, row, column]."""
        return np.arange(len(KINDS) * np.prod(self.shape)).reshape(-1, *self.shape)

    @cached_property
    def fitted(self) -> NDArray[np.int64]:
        """The places of the couplings that are learned."""
        return self.index[R if self.linear else A :].ravel()

    def places(self, kind: int) -> NDArray[np.int64]:
        """Return the places in theta of all couplings of one kind."""
        return self.index[kind].ravel()

    def of(self, fields: NDArray[Any]) -> Floats:
        """Return the terms[coupling, sample] of fields[sample, site]."""
        terms = np.empty((*self.index.shape, len(fields)))
        terms[R] = fields.T.reshape(*self.shape, -1)
        phi, negative = terms[R], -terms[R]
        np.square(phi, out=terms[A])
        np.square(terms[A], out=terms[B])
        np.multiply(negative, np.roll(phi, -1, 1), out=terms[RIGHT])
        np.multiply(negative, np.roll(phi, -1, 0), out=terms[DOWN])
        return terms.reshape(-1, len(fields))

    def sums(self, fields: NDArray[Any]) -> Floats:
        """Sum the terms of fields[group, sample, site] to [group, coupling], in pieces that fit the cache."""
        total = np.zeros((len(fields), *self.index.shape))
        records = max(1, VALUES_IN_CACHE // fields.shape[2])
        groups = max(1, records // fields.shape[1])
        for group in range(0, len(fields), groups):
            for first in range(0, fields.shape[1], records):
                block = fields[group : group + groups, first : first + records]
                own = total[group : group + groups]
                phi = block.astype(np.float64).reshape(*block.shape[:2], *self.shape)
                squares = phi * phi
                own[:, R] += phi.sum(axis=1)
                own[:, A] += squares.sum(axis=1)
                own[:, B] += np.einsum("gs...,gs...->g...", squares, squares)
                own[:, RIGHT] -= np.einsum("gs...,gs...->g...", phi, np.roll(phi, -1, 3))
                own[:, DOWN] -= np.einsum("gs...,gs...->g...", phi, np.roll(phi, -1, 2))
        return total.reshape(len(fields), -1)

    def means(self, fields: NDArray[Any], noise: float) -> Floats:
        """Return the exact mean terms of fields[sample, site], blurred by Gaussian noise of this width."""
        means = self.sums(fields[None]).reshape(self.index.shape) / len(fields)
        means[B] += 6 * noise**2 * means[A] + 3 * noise**4
        means[A] += noise**2
        return means.ravel()

    def whitener(self, deviations: Floats) -> Any:
        """Return a sparse W for which the rows of W deviations[coupling, sample] are nearly orthonormal.

        Each term is regressed on a few that overlap it. None is regressed on phi^4, so a step W^T y
        changes b through b's own entry of y alone, and the bound on b is a bound on that entry.
        """
        r, a, right, down, b = self.index
        r_before = [np.roll(r, 1, axis) for axis in (1, 0)]  # At the sites to the left and above.
        a_before = [np.roll(a, 1, axis) for axis in (1, 0)]
        # For each kind of term: its places, and those of the odd and the even terms that it is regressed on.
        regressions = [
            (r, r_before, []),
            (a, [r, *r_before], a_before),
            (right, [r, np.roll(r, -1, 1)], [a, np.roll(a, -1, 1)]),
            (down, [r, np.roll(r, -1, 0)], [a, np.roll(a, -1, 0)]),
            (b, [r], [a]),
        ]
        scales = np.sqrt(np.einsum("ps,ps->p", deviations, deviations) / deviations.shape[1]) + 1e-100
        rows, columns, values = [], [], []
        for own, odd, even in regressions[R if self.linear else A :]:
            regressors = [*odd, *even] if self.linear else even
            members = np.stack([*regressors, own], axis=-1).reshape(own.size, -1)
            rows.append(np.repeat(own.ravel(), members.shape[1]))
            columns.append(members.ravel())
            values.append(residual_coefficients(deviations, scales, members).ravel())
        places = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.concatenate(values), places), shape=(self.index.size,) * 2)


def residual_coefficients(deviations: Floats, scales: Floats, members: NDArray[np.int64]) -> Floats:
    """Regress the last term of each row of members[site, term] on the others in that row.

    Return the coefficients that combine each row's terms into the residual, scaled to unit variance. They
    are the last row of the inverse of the correlation matrix, over the root of its last entry.
    """
    samples = deviations.shape[1]
    products = []
    for piece in np.array_split(members, 1 + members.size * samples // VALUES_IN_CACHE):
        block = deviations[piece]
        products.append(block @ block.swapaxes(1, 2))
    scale = scales[members]
    correlation = np.concatenate(products) / (samples * scale[:, :, None] * scale[:, None, :])
    identity = np.eye(members.shape[1])
    last_row = np.linalg.solve(correlation + RIDGE * identity, identity[-1])
    return last_row / np.sqrt(np.abs(last_row[:, -1:])) / scale
