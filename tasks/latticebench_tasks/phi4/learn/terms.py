"""The terms dS/dtheta of the action, in the order r, a, w to the right, w down, b."""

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
    return np.concatenate([[action.r, action.a], action.links, [action.b]]).ravel()


def unflatten(theta: Floats, shape: tuple[int, ...]) -> Action:
    r, a, right, down, b = theta.reshape(len(KINDS), *shape)
    return Action(np.array([right, down]), a, b, r)


@dataclass(frozen=True)
class Terms:
    shape: tuple[int, ...]
    linear: bool
    """If not, r stays at zero."""

    @cached_property
    def index(self) -> NDArray[np.int64]:
        """[kind, row, column]: the place of each coupling in theta."""
        return np.arange(len(KINDS) * np.prod(self.shape)).reshape(-1, *self.shape)

    @cached_property
    def fitted(self) -> NDArray[np.int64]:
        return self.index[R if self.linear else A :].ravel()

    def of(self, fields: NDArray[Any]) -> Floats:
        """[coupling, sample] for fields[sample, site]."""
        terms = np.empty((*self.index.shape, len(fields)))
        terms[R] = fields.T.reshape(*self.shape, -1)
        phi, negative = terms[R], -terms[R]
        np.square(phi, out=terms[A])
        np.square(terms[A], out=terms[B])
        np.multiply(negative, np.roll(phi, -1, 1), out=terms[RIGHT])
        np.multiply(negative, np.roll(phi, -1, 0), out=terms[DOWN])
        return terms.reshape(-1, len(fields))

    def sums(self, fields: NDArray[Any]) -> Floats:
        """[group, coupling] for fields[group, sample, site], without forming each sample's terms."""
        total = np.zeros((len(fields), *self.index.shape))
        records = max(1, VALUES_IN_CACHE // fields.shape[2])
        groups = max(1, records // fields.shape[1])
        for group in range(0, len(fields), groups):
            for first in range(0, fields.shape[1], records):
                block, own = (
                    fields[group : group + groups, first : first + records],
                    total[group : group + groups],
                )
                phi = block.astype(np.float64).reshape(*block.shape[:2], *self.shape)
                squares = phi * phi
                own[:, R] += phi.sum(axis=1)
                own[:, A] += squares.sum(axis=1)
                own[:, B] += np.einsum("gs...,gs...->g...", squares, squares)
                own[:, RIGHT] -= np.einsum("gs...,gs...->g...", phi, np.roll(phi, -1, 3))
                own[:, DOWN] -= np.einsum("gs...,gs...->g...", phi, np.roll(phi, -1, 2))
        return total.reshape(len(fields), -1)

    def means(self, fields: NDArray[Any], noise: float) -> Floats:
        """Over fields[sample, site], each blurred by independent Gaussian noise of this width. Exact."""
        means = self.sums(fields[None]).reshape(self.index.shape) / len(fields)
        means[B] += 6 * noise**2 * means[A] + 3 * noise**4
        means[A] += noise**2
        return means.ravel()

    def whitener(self, deviations: Floats) -> Any:
        """A sparse W for which the rows of W deviations[coupling, sample] are nearly orthonormal.

        Each term is regressed on a few that overlap it. None is regressed on phi^4, so a step W^T y
        changes b through b's own entry of y alone, and the bound on b is a bound on that entry.
        """
        r, a, right, down, b = self.index
        before = [(1, 1), (1, 0)]
        groups = [
            (r, [np.roll(r, *way) for way in before], []),
            (a, [r, *(np.roll(r, *way) for way in before)], [np.roll(a, *way) for way in before]),
            (right, [r, np.roll(r, -1, 1)], [a, np.roll(a, -1, 1)]),
            (down, [r, np.roll(r, -1, 0)], [a, np.roll(a, -1, 0)]),
            (b, [r], [a]),
        ]
        scales = np.sqrt(np.einsum("ps,ps->p", deviations, deviations) / deviations.shape[1]) + 1e-100
        rows, columns, values = [], [], []
        for own, odd, even in groups[R if self.linear else A :]:
            members = np.stack([*(odd if self.linear else []), *even, own], axis=-1).reshape(own.size, -1)
            pieces = np.array_split(members, 1 + members.size * deviations.shape[1] // VALUES_IN_CACHE)
            products = np.concatenate([(near := deviations[piece]) @ near.swapaxes(1, 2) for piece in pieces])
            scale, identity = scales[members], np.eye(members.shape[1])
            correlation = products / (deviations.shape[1] * scale[:, :, None] * scale[:, None, :])
            last = np.linalg.solve(correlation + RIDGE * identity, identity[-1])
            rows.append(np.repeat(own.ravel(), members.shape[1]))
            columns.append(members.ravel())
            values.append((last / np.sqrt(np.abs(last[:, -1:])) / scale).ravel())
        places = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.concatenate(values), places), shape=(self.index.size,) * 2)
