"""The contracts of `discrete-sample` and `xy-sample`: advance resident chains, and record them.

A kernel that follows the stream makes exactly the moves of docs/stream.md. Any other may make whatever
moves it likes, with a generator seeded from the key and the step, so long as they sample the distribution
that the plan states.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Spins = NDArray[np.int8]
Reals = NDArray[np.float32]

RUNG_SHIFT = 24  # An address's index is chain + (rung << RUNG_SHIFT).
JUMP_SHARE = 0.75  # Scales a jump's acceptance. With 1, a cold chain could alternate for ever.
SQUARINGS = 17  # exp(-x) is (1 - h) / (1 + h) squared so often, which rounds alike on every machine.
LN_2 = 0.6931471805599453
WEAKEST_FIELD = (
    1e-4  # An XY spin is not reflected about a field whose square is less: rounding would steer it.
)


class DiscretePlan(NamedTuple):
    """A model at one or more temperatures, its rungs, and the moves of a step.

    Tables look a spin s up as s + 1. The *sums* of a lattice are those of `pairs` over each kind of link,
    and then that of `singles` over the sites. Rung r has the distribution exp(-weights[r] . sums) over the
    `allowed` spins. Only rung 0 is recorded, and the others are there to help it.
    """

    neighbours: NDArray[np.int32]
    """[site, 2 links]: along each of the site's own links, and then back along each."""
    pairs: NDArray[np.int32]
    """[link, spin, spin], symmetric."""
    singles: NDArray[np.int32]
    weights: NDArray[np.float64]
    """[rung, links + 1]."""
    allowed: Spins
    key0: int
    key1: int

    sweeps: int
    clusters: int
    """1 if a step then reverses clusters."""
    jumps: int
    """1 if it then offers to exchange the occupied and vacant sites."""
    order: NDArray[np.int32]
    """The sites, colour by colour. No two of one colour are linked."""
    colours: NDArray[np.int32]
    """Where each colour starts in `order`, and where the last ends."""
    codes: NDArray[np.int32]
    """[2 links, spin]: what each neighbour adds to the number of a site's surroundings."""
    thresholds: NDArray[np.uint32]
    """[rung, 2, surroundings]. The new spin is -1, plus 1 for each that its word exceeds."""
    cuts: NDArray[np.uint32]
    """[rung, link, spin, spin]. A link joins a cluster if its word exceeds this."""
    gauge: NDArray[np.int32]
    """[site]: +1 or -1, the pattern of signs that a jump gives each cluster, up to a coin."""


class Records(NamedTuple):
    spins: Spins
    """[chain, record, site]."""
    sums: NDArray[np.int64]
    """[chain, record, links + 1]."""


class DiscreteChains(Protocol):
    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        """From the step numbered `step`, record after each `thin` steps. The arrays are new ones."""


class DiscreteSampler(ABC):
    """What a backend supplies as its `discrete-sample` kernel."""

    @abstractmethod
    def open(self, start: Spins, threads: int) -> DiscreteChains:
        """Copy in the chains from int8[chains, rungs, sites]."""


class XYPlan(NamedTuple):
    """Unit vectors with the distribution exp(strength x the sum of s . s' over the links)."""

    neighbours: NDArray[np.int32]
    """[site, (right, down, left, up)]."""
    strength: float
    """J / T."""
    key0: int
    key1: int

    sweeps: int
    clusters: int
    """1 if a step then reflects clusters."""
    order: NDArray[np.int32]
    colours: NDArray[np.int32]
    reach: float
    """The tangent of half the widest turn that a sweep proposes."""


class XYChains(Protocol):
    def record(self, plan: XYPlan, step: int, thin: int, count: int) -> Reals:
        """As for discrete spins: a new float32[chains, count, (cos, sin), sites]."""


class XYSampler(ABC):
    """What a backend supplies as its `xy-sample` kernel."""

    @abstractmethod
    def open(self, start: Reals, threads: int) -> XYChains:
        """Copy in the chains from float32[chains, (cos, sin), sites]."""
