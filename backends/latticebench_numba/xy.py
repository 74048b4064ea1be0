"""The Numba `xy-sample` kernel. A site's cosines and sines are two vectors, side by side."""

import numpy as np

from latticebench.sampling.stream import Purpose
from latticebench.spins.contract import WEAKEST_FIELD, Reals, XYPlan, XYSampler
from latticebench_numba.fields import at, uniform
from latticebench_numba.flood import BATCH, Scratch, bind, draw, flood, get, into_groups, put, share_groups
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.lattice import Words
from latticebench_numba.philox import Move
from latticebench_numba.reals import as_words, choose, convert, decay, less
from latticebench_numba.simd import SIZE, Vector

SWEEP, BOND, MIRROR = map(int, (Purpose.SPIN_SWEEP, Purpose.SPIN_BOND, Purpose.SPIN_MIRROR))

Pair = tuple[Vector, Vector]


@inline
def spin(spins: Reals, site: int) -> Pair:
    return at(spins, 2 * site), at(spins, 2 * site + 1)


@inline
def set_spin(spins: Reals, site: int, x: Vector, y: Vector) -> None:
    put(spins, 2 * site, as_words(x))
    put(spins, 2 * site + 1, as_words(y))


@inline
def dot(first: Pair, second: Pair) -> Vector:
    return first[0] * second[0] + first[1] * second[1]


@inline
def turn(words: Vector, reach: float | np.float32) -> Pair:
    tangent = (uniform(words) * 2.0 - 1.0) * reach
    factor = 2.0 / (tangent * tangent + 1.0)
    return factor - 1.0, factor * tangent


@compiled
def sweep(spins: Reals, plan: XYPlan, index: int, move: int, words: Words) -> None:
    strength, reach = np.float32(plan.strength), np.float32(plan.reach)
    for first in range(0, len(plan.order), BATCH // 2):
        sites = plan.order[first : first + BATCH // 2]
        draw(words, Move(plan.key0, plan.key1, first // 2, move, 0), SWEEP, index, 2 * len(sites))
        for n in range(len(sites)):
            near, (x, y), (cos, sin) = (
                plan.neighbours[np.uint64(sites[n])],
                spin(spins, sites[n]),
                turn(get(words, 2 * n), reach),
            )
            a, b, c, d = (
                spin(spins, near[0]),
                spin(spins, near[1]),
                spin(spins, near[2]),
                spin(spins, near[3]),
            )
            field = (a[0] + b[0]) + (c[0] + d[0]), (a[1] + b[1]) + (c[1] + d[1])
            new = x * cos - y * sin, x * sin + y * cos
            taken = less(
                uniform(get(words, 2 * n + 1)), decay(dot((x - new[0], y - new[1]), field) * strength)
            )
            x, y, square = choose(taken, new[0], x), choose(taken, new[1], y), dot(field, field)
            factor, clear = dot((x, y), field) * (2.0 / square), less(WEAKEST_FIELD, square)
            x, y = choose(clear, factor * field[0] - x, x), choose(clear, factor * field[1] - y, y)
            restoring = 1.5 - dot((x, y), (x, y)) * 0.5  # Newton's step towards a length of 1.
            set_spin(spins, sites[n], x * restoring, y * restoring)


@compiled
def flip_clusters(spins: Reals, plan: XYPlan, index: int, step: int, scratch: Scratch) -> None:
    sites, words, strength = len(plan.order), scratch.words, np.float32(2 * plan.strength)
    draw(words, Move(plan.key0, plan.key1, 0, step, 0), MIRROR, index, 1)
    axis = turn(get(words, 0), 1.0)
    for first in range(0, sites, BATCH // 4):
        draw(words, Move(plan.key0, plan.key1, first, step, 0), BOND, index, min(BATCH, 4 * (sites - first)))
        for site in range(first, min(first + BATCH // 4, sites)):
            near, own, place = (
                plan.neighbours[site],
                dot(spin(spins, site), axis) * strength,
                4 * (site - first),
            )
            put(scratch.labels, site, get(words, place) & 1 | 2 * site)
            for link in range(2):
                cut = decay(own * dot(spin(spins, near[link]), axis))
                bind(scratch, near, site, link, less(cut, uniform(get(words, place + link))))
    flood(scratch, plan.neighbours)
    for site in range(sites):
        own = spin(spins, site)
        shift = dot(own, axis) * convert((get(scratch.labels, site) & 1) << 1)
        set_spin(spins, site, own[0] - shift * axis[0], own[1] - shift * axis[1])


@kernel
def advance(
    groups: Reals,
    plan: XYPlan,
    first_step: int,
    thin: int,
    out: Reals,
    scratch: Scratch,
    rank: int,
    threads: int,
) -> None:
    for group in range(rank, len(groups), threads):
        spins, index = groups[group], group * SIZE
        for record in range(out.shape[1]):
            for step in range(first_step + record * thin, first_step + (record + 1) * thin):
                for move in range(step * plan.sweeps, (step + 1) * plan.sweeps):
                    sweep(spins, plan, index, move, scratch.words)
                if plan.clusters:
                    flip_clusters(spins, plan, index, step, scratch)
            for lane in range(min(SIZE, len(out) - index)):
                for part in range(2):
                    values, column = out[index + lane, record, part], spins[part * SIZE + lane :]
                    for site in range(len(values)):
                        values[site] = column[np.uint64(2 * site * SIZE)]


class NumbaXYChains:
    def __init__(self, start: Reals, threads: int) -> None:
        (self.chains, _, self.sites), self.threads = start.shape, threads
        self.groups = into_groups(start.swapaxes(1, 2))

    def record(self, plan: XYPlan, step: int, thin: int, count: int) -> Reals:
        out, groups = np.empty((self.chains, count, 2, self.sites), np.float32), self.groups.view(np.float32)

        def run(rank: int, threads: int) -> None:
            advance(groups, plan, step, thin, out, Scratch.of(plan.neighbours), rank, threads)

        share_groups(run, self.groups, count * thin * plan.sweeps, self.threads)
        return out


class NumbaXYSampler(XYSampler):
    def open(self, start: Reals, threads: int) -> NumbaXYChains:
        return NumbaXYChains(start, threads)


SAMPLER = NumbaXYSampler()
