"""The Numba `phi4-sample` kernel. A vector holds one site of 16 chains."""

import numpy as np
from numpy.typing import NDArray

from latticebench.phi4.contract import CENTRE, STEP, A, B, FieldSampler, Plan, R, Reals
from latticebench.sampling.stream import Purpose
from latticebench_numba.chains import into_groups, share_groups
from latticebench_numba.flood import FloodScratch, bind, flood
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.philox import Move, random_words, uniform
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    aligned_zeros,
    broadcast,
    get,
    least,
    nonzero,
    put,
    ramp,
)
from latticebench_numba.simd_floats import (
    as_floats,
    choose,
    exp_minus,
    get_floats,
    less,
    put_floats,
)

FIELD_SWEEP, FIELD_BOND = int(Purpose.FIELD_SWEEP), int(Purpose.FIELD_BOND)
SITES_AT_ONCE = 32
SHIFT, STEP_CHANCE, REFLECTION_CHANCE, FIELD = range(4)  # What a sweep keeps for each of those sites.
SITES_FOR_SPREADING = 200  # Up to here `spread_labels` is faster than `flood`.


@inline
def offer(old: Vector, new: Vector, field: Vector, constants: Reals, chance: Vector) -> Vector:
    """Return the new value where the Metropolis test accepts it, and the old one elsewhere."""
    change = (new - old) * ((new + old) * ((new * new + old * old) * constants[B] + constants[A]) - field)
    return choose(less(chance, exp_minus(change)), new, old)


@inline
def two_links(phi: Reals, near: NDArray[np.int32], weights: Reals, k: int) -> Vector:
    """Return what links k and k + 1 add to a site's local field."""
    return get_floats(phi, near[k]) * weights[k] + get_floats(phi, near[k + 1]) * weights[k + 1]


@compiled
def sweep(phi: Reals, plan: Plan, first_chain: int, move: int, work: Words) -> None:
    """Give each site a Metropolis step, and then a reflection that is accepted in the same way.

    A few sites of one colour go through three short loops: draw, step and reflect. The turns of each loop
    are independent, so the CPU can overlap them.
    """
    for colour in range(len(plan.colours) - 1):
        for first in range(plan.colours[colour], plan.colours[colour + 1], SITES_AT_ONCE):
            sites = plan.order[first : min(first + SITES_AT_ONCE, plan.colours[colour + 1])]
            for n in range(len(sites)):
                address = Move(plan.key0, plan.key1, sites[n], move, 0)
                words = random_words(address, FIELD_SWEEP, ramp(first_chain, 1), 0)
                for k in range(FIELD):
                    put_floats(work, 4 * n + k, uniform(words[k]))
            for n in range(len(sites)):
                site = np.uint64(sites[n])
                constants = plan.constants[site]
                old = get_floats(phi, site)
                field = as_floats(broadcast(0))
                for k in range(0, plan.neighbours.shape[1], 4):
                    near, weights = plan.neighbours[site, k:], plan.weights[site, k:]
                    field = field + two_links(phi, near, weights, 0) + two_links(phi, near, weights, 2)
                field = field - constants[R]
                new = old + (get_floats(work, 4 * n + SHIFT) * 2.0 - 1.0) * constants[STEP]
                chance = get_floats(work, 4 * n + STEP_CHANCE)
                put_floats(phi, sites[n], offer(old, new, field, constants, chance))
                put_floats(work, 4 * n + FIELD, field)
            for n in range(len(sites)):
                site = np.uint64(sites[n])
                constants = plan.constants[site]
                old = get_floats(phi, site)
                field = get_floats(work, 4 * n + FIELD)
                new = field * (constants[CENTRE] + constants[CENTRE]) - old
                chance = get_floats(work, 4 * n + REFLECTION_CHANCE)
                put_floats(phi, sites[n], offer(old, new, field, constants, chance))


@inline
def bonded(strength: Vector, word: Vector) -> Vector:
    """Keep a satisfied link with the probability 1 - exp(-2 strength)."""
    return less(exp_minus(strength * 2.0), uniform(word))


@compiled
def spread_labels(plan: Plan, cuts: Words, labels: Words) -> None:
    """Give each site its cluster's least label, by passing labels along bonds until none changes.

    All lanes go at once, but the number of passes grows with the lattice. `cuts` is all ones where a link
    is not a bond, which makes the label at its other end too great to be taken.
    """
    sites, links = len(plan.order), plan.neighbours.shape[1] // 2
    changed = broadcast(1)
    while nonzero(changed):
        changed = broadcast(0)
        for site in range(sites):
            own = get(labels, site + 1)
            for k in range(links):
                node = plan.neighbours[site, k] + 1
                cut = get(cuts, site * links + k)
                other = get(labels, node)
                changed |= (own ^ other) & ~cut
                put(labels, node, least(other, own | cut))
                own = least(own, other | cut)
            put(labels, site + 1, own)


@compiled
def flip_clusters(
    phi: Reals,
    plan: Plan,
    first_chain: int,
    move: int,
    nodes: NDArray[np.int32],
    scratch: FloodScratch,
    cuts: Words,
) -> None:
    """Make a Swendsen-Wang move on the signs.

    Site i is node i + 1, and a label is twice a node's number plus its coin. The linear term is a link to
    node 0, a ghost. A site with that bond starts with the label 0, so that its cluster never flips.
    """
    sites, links = len(plan.order), plan.neighbours.shape[1] // 2
    small = sites <= SITES_FOR_SPREADING
    chains = ramp(first_chain, 1)
    for site in range(sites):
        address = Move(plan.key0, plan.key1, site, move, 0)
        own = get_floats(phi, site)
        words = random_words(address, FIELD_BOND, chains, 0)
        label = words[0] & 1 | 2 * (site + 1)
        for k in range(links):
            other = get_floats(phi, plan.neighbours[site, k])
            bonds = bonded(own * plan.weights[site, k] * other, words[k])
            if small:
                put(cuts, site * links + k, ~bonds)
            else:
                bind(scratch, nodes[site + 1], site + 1, k, bonds)
        if plan.linear:
            label &= ~bonded(own * -plan.constants[site, R], random_words(address, FIELD_BOND, chains, 1)[0])
        put(scratch.labels, site + 1, label)
    if small:
        spread_labels(plan, cuts, scratch.labels)
    else:
        flood(scratch, nodes)
    for site in range(sites):
        put(phi, site, get(phi, site) ^ get(scratch.labels, site + 1) << 31)  # The coin meets the sign bit.


@kernel
def advance(
    groups: Reals,
    plan: Plan,
    first_move: int,
    thin: int,
    out: Reals,
    nodes: NDArray[np.int32],
    scratch: FloodScratch,
    cuts: Words,
    rank: int,
    threads: int,
) -> None:
    """Advance this thread's groups of chains, and record them in out[chain, record, site]."""
    for group in range(rank, len(groups), threads):
        phi = groups[group]
        move = first_move
        for record in range(out.shape[1]):
            for _ in range(thin):
                for _ in range(plan.sweeps):
                    sweep(phi, plan, group * SIZE, move, scratch.words)
                    move += 1
                for _ in range(plan.clusters):
                    flip_clusters(phi, plan, group * SIZE, move, nodes, scratch, cuts)
                    move += 1
            for lane in range(min(SIZE, len(out) - group * SIZE)):
                field = out[group * SIZE + lane, record]
                column = phi[lane:]
                for site in range(len(field)):
                    field[site] = column[np.uint64(site * SIZE)]


class NumbaFields:
    def __init__(self, start: Reals, threads: int) -> None:
        self.chains, self.sites = start.shape
        self.threads = threads
        self.groups = into_groups(start).view(np.float32)

    def record(self, plan: Plan, move: int, thin: int, count: int) -> Reals:
        out = np.empty((self.chains, count, self.sites), np.float32)
        nodes = np.zeros((self.sites + 1, plan.neighbours.shape[1]), np.int32)  # Each node's neighbours.
        np.add(plan.neighbours, 1, out=nodes[1:])

        def run(rank: int, threads: int) -> None:
            scratch = FloodScratch.of(nodes, 4 * SITES_AT_ONCE)
            cuts = aligned_zeros(4 * min(self.sites, SITES_FOR_SPREADING) * SIZE)
            advance(self.groups, plan, move, thin, out, nodes, scratch, cuts, rank, threads)

        share_groups(run, self.groups, count * thin * (plan.sweeps + plan.clusters), self.threads)
        return out


class NumbaFieldSampler(FieldSampler):
    def open(self, start: Reals, threads: int) -> NumbaFields:
        return NumbaFields(start, threads)


SAMPLER = NumbaFieldSampler()
