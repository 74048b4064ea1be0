"""The Numba `xy-sample` kernel. A site's cosines and sines are two vectors, side by side."""

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.stream import Purpose
from latticebench.spins.contract import WEAKEST_FIELD, Reals, XYPlan, XYSampler
from latticebench_numba.chains import into_groups, share_groups
from latticebench_numba.flood import FloodScratch, bind, flood
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.philox import BATCH, Move, draw_words, uniform
from latticebench_numba.simd import SIZE, Vector, Words, get, put
from latticebench_numba.simd_floats import (
    choose,
    exp_minus,
    get_floats,
    less,
    put_floats,
    to_floats,
)

SWEEP, BOND, MIRROR = map(int, (Purpose.SPIN_SWEEP, Purpose.SPIN_BOND, Purpose.SPIN_MIRROR))

Pair = tuple[Vector, Vector]


@inline
def spin(spins: Reals, site: int) -> Pair:
    return get_floats(spins, 2 * site), get_floats(spins, 2 * site + 1)


@inline
def set_spin(spins: Reals, site: int, x: Vector, y: Vector) -> None:
    put_floats(spins, 2 * site, x)
    put_floats(spins, 2 * site + 1, y)


@inline
def dot(first: Pair, second: Pair) -> Vector:
    return first[0] * second[0] + first[1] * second[1]


@inline
def turn(words: Vector, reach: float | np.float32) -> Pair:
    """Draw a rotation, as its cosine and sine. The tangent of half its angle is uniform."""
    tangent = (uniform(words) * 2.0 - 1.0) * reach
    factor = 2.0 / (tangent * tangent + 1.0)
    return factor - 1.0, factor * tangent


@inline
def local_field(spins: Reals, near: NDArray[np.int32]) -> Pair:
    """Add up the spins of a site's four neighbours."""
    a, b = spin(spins, near[0]), spin(spins, near[1])
    c, d = spin(spins, near[2]), spin(spins, near[3])
    return (a[0] + b[0]) + (c[0] + d[0]), (a[1] + b[1]) + (c[1] + d[1])


@compiled
def sweep(spins: Reals, plan: XYPlan, first_chain: int, move: int, words: Words) -> None:
    """Give each site a Metropolis turn, and then a free reflection about its local field."""
    strength, reach = np.float32(plan.strength), np.float32(plan.reach)
    for first in range(0, len(plan.order), BATCH // 2):
        sites = plan.order[first : first + BATCH // 2]
        draw_words(words, Move(plan.key0, plan.key1, first // 2, move, 0), SWEEP, first_chain, 2 * len(sites))
        for n in range(len(sites)):
            x, y = spin(spins, sites[n])
            cos, sin = turn(get(words, 2 * n), reach)
            field = local_field(spins, plan.neighbours[np.uint64(sites[n])])
            new = x * cos - y * sin, x * sin + y * cos
            chance = uniform(get(words, 2 * n + 1))
            taken = less(chance, exp_minus(dot((x - new[0], y - new[1]), field) * strength))
            x, y = choose(taken, new[0], x), choose(taken, new[1], y)
            square = dot(field, field)
            factor = dot((x, y), field) * (2.0 / square)
            clear = less(WEAKEST_FIELD, square)
            x, y = choose(clear, factor * field[0] - x, x), choose(clear, factor * field[1] - y, y)
            restoring = 1.5 - dot((x, y), (x, y)) * 0.5  # Newton's step towards a length of 1.
            set_spin(spins, sites[n], x * restoring, y * restoring)


@compiled
def flip_clusters(spins: Reals, plan: XYPlan, first_chain: int, step: int, scratch: FloodScratch) -> None:
    """Make a Swendsen-Wang move on the signs of the spins' components along one random axis."""
    sites = len(plan.order)
    words = scratch.words
    strength = np.float32(2 * plan.strength)
    draw_words(words, Move(plan.key0, plan.key1, 0, step, 0), MIRROR, first_chain, 1)
    axis = turn(get(words, 0), 1.0)
    for first in range(0, sites, BATCH // 4):
        address = Move(plan.key0, plan.key1, first, step, 0)
        draw_words(words, address, BOND, first_chain, min(BATCH, 4 * (sites - first)))
        for site in range(first, min(first + BATCH // 4, sites)):
            near = plan.neighbours[site]
            own = dot(spin(spins, site), axis) * strength
            place = 4 * (site - first)
            put(scratch.labels, site, get(words, place) & 1 | 2 * site)
            for link in range(2):
                cut = exp_minus(own * dot(spin(spins, near[link]), axis))
                bind(scratch, near, site, link, less(cut, uniform(get(words, place + link))))
    flood(scratch, plan.neighbours)
    for site in range(sites):
        own = spin(spins, site)
        shift = dot(own, axis) * to_floats((get(scratch.labels, site) & 1) << 1)
        set_spin(spins, site, own[0] - shift * axis[0], own[1] - shift * axis[1])


@kernel
def advance(
    groups: Reals,
    plan: XYPlan,
    first_step: int,
    thin: int,
    out: Reals,
    scratch: FloodScratch,
    rank: int,
    threads: int,
) -> None:
    """Advance this thread's groups of chains, and record them in out[chain, record, component, site]."""
    for group in range(rank, len(groups), threads):
        spins = groups[group]
        first_chain = group * SIZE
        for record in range(out.shape[1]):
            for step in range(first_step + record * thin, first_step + (record + 1) * thin):
                for move in range(step * plan.sweeps, (step + 1) * plan.sweeps):
                    sweep(spins, plan, first_chain, move, scratch.words)
                if plan.clusters:
                    flip_clusters(spins, plan, first_chain, step, scratch)
            for lane in range(min(SIZE, len(out) - first_chain)):
                for part in range(2):
                    values = out[first_chain + lane, record, part]
                    column = spins[part * SIZE + lane :]
                    for site in range(len(values)):
                        values[site] = column[np.uint64(2 * site * SIZE)]


class NumbaXYChains:
    def __init__(self, start: Reals, threads: int) -> None:
        self.chains, _, self.sites = start.shape
        self.threads = threads
        self.groups = into_groups(start.swapaxes(1, 2))

    def record(self, plan: XYPlan, step: int, thin: int, count: int) -> Reals:
        out = np.empty((self.chains, count, 2, self.sites), np.float32)
        groups = self.groups.view(np.float32)

        def run(rank: int, threads: int) -> None:
            advance(groups, plan, step, thin, out, FloodScratch.of(plan.neighbours), rank, threads)

        share_groups(run, self.groups, count * thin * plan.sweeps, self.threads)
        return out


class NumbaXYSampler(XYSampler):
    def open(self, start: Reals, threads: int) -> NumbaXYChains:
        return NumbaXYChains(start, threads)


SAMPLER = NumbaXYSampler()
