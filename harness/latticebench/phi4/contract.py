"""The contract of the `phi4-sample` kernel: advance resident fields, and record them."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from latticebench.phi4.action import Action
from latticebench.sampling import stream
from latticebench.statistics.autocorrelation import Floats

Reals = NDArray[np.float32]

UNIFORM_SHIFT = 9  # A uniform is (word >> 9) + 1/2, over 2^23: exact in float32, and never 0 or 1.
A, B, R, STEP, CENTRE = range(5)


class Plan(NamedTuple):
    """An action and its moves, as tables. A step is `sweeps` sweeps, then `clusters` cluster moves."""

    order: NDArray[np.int32]
    """The sites, colour by colour. No two of one colour are linked."""
    colours: NDArray[np.int32]
    """Where each colour starts in `order`, and where the last ends."""
    neighbours: NDArray[np.int32]
    """[site, 4 or 8]. The first half are along the site's own links."""
    weights: Reals
    constants: Reals
    """[site, (A, B, R, STEP, CENTRE)]: the couplings, the longest Metropolis step, and the share of the
    local field about which over-relaxation reflects."""
    key0: int
    key1: int
    sweeps: int
    clusters: int
    linear: int
    """1 if any r is not zero."""

    @classmethod
    def of(
        cls, action: Action, key: stream.Key, steps: Floats, centres: Floats, sweeps: int, clusters: int = 1
    ) -> Self:
        neighbours, order, colours = action.lattice.tables
        own = action.links.reshape(-1, action.sites)
        # A link that leads back to a site belongs to the neighbour at its other end.
        back = np.take_along_axis(own, neighbours.T[len(own) :], axis=1)
        constants = [action.a.ravel(), action.b.ravel(), action.r.ravel(), steps, centres]
        return cls(
            order=order,
            colours=colours,
            neighbours=neighbours,
            weights=np.ascontiguousarray(np.vstack([own, back]).T, np.float32),
            constants=np.column_stack(constants).astype(np.float32),
            key0=key[0],
            key1=key[1],
            sweeps=sweeps,
            clusters=clusters,
            linear=int(not action.reversible),
        )


class Fields(Protocol):
    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        """From the move numbered `move`, record after each `thin` steps: float32[chains, count, sites]."""


class FieldSampler(ABC):
    """What a backend supplies as its `phi4-sample` kernel. docs/stream.md defines the moves."""

    @abstractmethod
    def open(self, start: Reals, threads: int) -> Fields:
        """Copy in the chains from float32[chains, sites]."""
