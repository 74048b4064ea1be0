"""The Numba `phi4-sample` kernel. A vector holds one site of 16 chains."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.phi4.contract import CENTRE, STEP, UNIFORM_SHIFT, A, B, FieldSampler, Plan, R, Reals
from latticebench.sampling.stream import Purpose
from latticebench_numba.clusters import join
from latticebench_numba.flood import get, into_groups, share_groups
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.lattice import Words, aligned_zeros
from latticebench_numba.philox import Move, random_words
from latticebench_numba.reals import as_reals, as_words, choose, convert, decay, less
from latticebench_numba.simd import SIZE, Vector, broadcast, least, load, nonzero, ramp, store, trailing_zeros

FIELD_SWEEP, FIELD_BOND = int(Purpose.FIELD_SWEEP), int(Purpose.FIELD_BOND)
BATCH = 32
SITES_FOR_SPREADING = 200  # Beyond this, union-find in each lane is faster.


@inline
def uniform(words: Vector) -> Vector:
    return (convert(words >> UNIFORM_SHIFT) + 0.5) * 2.0 ** (UNIFORM_SHIFT - 32)


@inline
def at(vectors: NDArray[Any], number: Any) -> Vector:
    return as_reals(get(vectors, number))


@inline
def offer(old: Vector, new: Vector, field: Vector, constants: Reals, chance: Vector) -> Vector:
    change = (new - old) * ((new + old) * ((new * new + old * old) * constants[B] + constants[A]) - field)
    return choose(less(chance, decay(change)), new, old)


@compiled
def sweep(phi: Reals, plan: Plan, first_chain: int, move: int, work: Words) -> None:
    """A few sites of one colour at a time, in three short loops, whose turns the CPU can overlap."""
    for colour in range(len(plan.colours) - 1):
        for first in range(plan.colours[colour], plan.colours[colour + 1], BATCH):
            sites = plan.order[first : min(first + BATCH, plan.colours[colour + 1])]
            for n in range(len(sites)):
                words = random_words(
                    Move(plan.key0, plan.key1, sites[n], move, 0), FIELD_SWEEP, ramp(first_chain, 1), 0
                )
                for k in range(3):
                    store(work, (4 * n + k) * SIZE, as_words(uniform(words[k])))
            for n in range(len(sites)):
                site = np.uint64(sites[n])
                constants, old, field = plan.constants[site], at(phi, site), as_reals(broadcast(0))
                for k in range(0, plan.neighbours.shape[1], 4):
                    near, w = plan.neighbours[site, k:], plan.weights[site, k:]
                    field = (
                        field
                        + (at(phi, near[0]) * w[0] + at(phi, near[1]) * w[1])
                        + (at(phi, near[2]) * w[2] + at(phi, near[3]) * w[3])
                    )
                field = field - constants[R]
                new = old + (at(work, 4 * n) * 2.0 - 1.0) * constants[STEP]
                store(phi, sites[n] * SIZE, as_words(offer(old, new, field, constants, at(work, 4 * n + 1))))
                store(work, (4 * n + 3) * SIZE, as_words(field))
            for n in range(len(sites)):
                site = np.uint64(sites[n])
                constants, old, field = plan.constants[site], at(phi, site), at(work, 4 * n + 3)
                new = offer(
                    old,
                    field * (constants[CENTRE] + constants[CENTRE]) - old,
                    field,
                    constants,
                    at(work, 4 * n + 2),
                )
                store(phi, sites[n] * SIZE, as_words(new))


@inline
def bonded(strength: Vector, word: Vector) -> Vector:
    return less(decay(strength * 2.0), uniform(word))


@inline
def join_lanes(parents: NDArray[np.int64], bonds: Vector, node: int, other: int) -> None:
    lanes = int(nonzero(bonds))
    while lanes:
        join(parents[trailing_zeros(lanes)], node, other)
        lanes &= lanes - 1


@compiled
def spread_labels(plan: Plan, cuts: Words, labels: Words) -> None:
    """Give each site its cluster's least label, in all lanes at once. The passes grow with the lattice."""
    sites, links = len(plan.order), plan.neighbours.shape[1] // 2
    changed = broadcast(1)
    while nonzero(changed):
        changed = broadcast(0)
        for site in range(sites):
            own = load(labels, (site + 1) * SIZE)
            for k in range(links):
                place, cut = (plan.neighbours[site, k] + 1) * SIZE, load(cuts, (site * links + k) * SIZE)
                other = load(labels, place)
                changed |= (own ^ other) & ~cut
                store(labels, place, least(other, own | cut))
                own = least(own, other | cut)
            store(labels, (site + 1) * SIZE, own)


@compiled
def flip_clusters(
    phi: Reals,
    plan: Plan,
    first_chain: int,
    move: int,
    parents: NDArray[np.int64],
    labels: Words,
    cuts: Words,
) -> None:
    """Node 0 is the ghost, and site i is node i + 1. A label is twice a node's number, plus its coin."""
    sites, links = len(plan.order), plan.neighbours.shape[1] // 2
    small = sites <= SITES_FOR_SPREADING
    for lane in range(0 if small else SIZE):
        for node in range(sites + 1):
            parents[lane, node] = node
    for site in range(sites):
        address, chains, own = Move(plan.key0, plan.key1, site, move, 0), ramp(first_chain, 1), at(phi, site)
        words = random_words(address, FIELD_BOND, chains, 0)
        label = words[0] & 1 | 2 * (site + 1)
        for k in range(links):
            other = plan.neighbours[site, k]
            bonds = bonded(own * plan.weights[site, k] * at(phi, other), words[k])
            if small:
                store(cuts, (site * links + k) * SIZE, ~bonds)
            else:
                join_lanes(parents, bonds, site + 1, other + 1)
        if plan.linear:
            bonds = bonded(own * -plan.constants[site, R], random_words(address, FIELD_BOND, chains, 1)[0])
            label &= ~bonds
            if not small:
                join_lanes(parents, bonds, site + 1, 0)
        store(labels, (site + 1) * SIZE, label)
    if small:
        spread_labels(plan, cuts, labels)
    else:
        for node in range(1, sites + 1):  # A parent comes before its children, and so has its cluster's coin.
            for lane in range(SIZE):
                labels[np.uint64(node * SIZE + lane)] = labels[np.uint64(parents[lane, node] * SIZE + lane)]
    for site in range(sites):
        store(phi, site * SIZE, load(phi, site * SIZE) ^ load(labels, (site + 1) * SIZE) << 31)


@kernel
def advance(
    groups: Reals,
    plan: Plan,
    first_move: int,
    thin: int,
    out: Reals,
    parents: NDArray[np.int64],
    labels: Words,
    cuts: Words,
    work: Words,
    rank: int,
    threads: int,
) -> None:
    for group in range(rank, len(groups), threads):
        phi, move = groups[group], first_move
        for record in range(out.shape[1]):
            for _ in range(thin):
                for _ in range(plan.sweeps):
                    sweep(phi, plan, group * SIZE, move, work)
                    move += 1
                for _ in range(plan.clusters):
                    flip_clusters(phi, plan, group * SIZE, move, parents, labels, cuts)
                    move += 1
            for lane in range(min(SIZE, len(out) - group * SIZE)):
                field, column = out[group * SIZE + lane, record], phi[lane:]
                for site in range(len(field)):
                    field[site] = column[np.uint64(site * SIZE)]


class NumbaFields:
    def __init__(self, start: Reals, threads: int) -> None:
        (self.chains, self.sites), self.threads = start.shape, threads
        self.groups = into_groups(start).view(np.float32)

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        out = np.empty((self.chains, count, self.sites), np.float32)

        def run(rank: int, threads: int) -> None:
            parents, labels = (
                np.empty((SIZE, self.sites + 1), np.int64),
                aligned_zeros((self.sites + 1) * SIZE),
            )
            cuts, work = (aligned_zeros(4 * n * SIZE) for n in (min(self.sites, SITES_FOR_SPREADING), BATCH))
            advance(self.groups, plan, move, thin, out, parents, labels, cuts, work, rank, threads)

        share_groups(run, self.groups, count * thin * (plan.sweeps + plan.clusters), self.threads)
        return out


class NumbaFieldSampler(FieldSampler):
    def open(self, start: Reals, threads: int) -> NumbaFields:
        return NumbaFields(start, threads)


SAMPLER = NumbaFieldSampler()
