"""The Numba `discrete-sample` kernel.

The spins -1, 0 and +1 are kept as 0, 1 and 3. The sum of two then names their pair and is below 8, so every
table of a spin or of a link is one permutation of a register.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.stream import Purpose
from latticebench.spins.contract import (
    JUMP_SHARE,
    LN_2,
    RUNG_SHIFT,
    SQUARINGS,
    DiscretePlan,
    DiscreteSampler,
    Records,
    Spins,
)
from latticebench_numba.flood import BATCH, Scratch, bind, draw, flood, get, into_groups, put, share_groups
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.lattice import Words, aligned_zeros, select
from latticebench_numba.philox import Move
from latticebench_numba.simd import (
    SIZE,
    Vector,
    broadcast,
    element,
    equal,
    exceeds,
    greatest,
    load,
    look_up,
    nonzero,
    where,
)

SWEEP, BOND, JUMP, SWAP = map(
    int, (Purpose.SPIN_SWEEP, Purpose.SPIN_BOND, Purpose.SPIN_JUMP, Purpose.SPIN_SWAP)
)
DOWN, VACANT, UP = STATES = 0, 1, 3
TABLE = 8
MOST_SUMS = 5

Sums = NDArray[np.int32]


def by_state(table: NDArray[Any], spin_axes: int) -> NDArray[Any]:
    """A table of one spin or of two, with a vector for its last axis."""
    places = np.array(STATES) if spin_axes == 1 else np.add.outer(STATES, STATES)
    vectors = aligned_zeros(*table.shape[:-spin_axes], SIZE).view(table.dtype)
    vectors[..., places] = table
    return vectors


def in_vectors(plan: DiscretePlan) -> DiscretePlan:
    """The same plan, with its tables as this kernel reads them."""
    return plan._replace(
        pairs=by_state(plan.pairs, 2),
        singles=by_state(plan.singles, 1),
        codes=by_state(plan.codes, 1),
        cuts=by_state(plan.cuts, 2),
        thresholds=np.pad(plan.thresholds, [(0, 0), (0, 0), (0, SIZE)]),
    )


@compiled
def sweep(spins: Words, plan: DiscretePlan, rung: int, index: int, move: int, words: Words) -> None:
    lows, highs, links = plan.thresholds[rung, 0], plan.thresholds[rung, 1], len(plan.pairs)
    for first in range(0, len(plan.order), BATCH):
        sites = plan.order[first : first + BATCH]
        draw(words, Move(plan.key0, plan.key1, first // 4, move, 0), SWEEP, index, len(sites))
        for n in range(len(sites)):
            near, number = plan.neighbours[np.uint64(sites[n])], broadcast(0)
            for k in range(4):
                if k < links:
                    code = get(plan.codes, k)
                    number += look_up(code, get(spins, near[k])) + look_up(code, get(spins, near[k + links]))
            low, high = look_up(load(lows, 0), number), look_up(load(highs, 0), number)
            for part in range(TABLE, len(lows) - SIZE, TABLE):
                number += -TABLE  # Those that have found their part wrap round, and stay large.
                here = exceeds(TABLE, number)
                low = select(here, look_up(load(lows, part), number), low)
                high = select(here, look_up(load(highs, part), number), high)
            word = greatest(get(words, n), 1)
            put(spins, sites[n], exceeds(word, low) & 1 | exceeds(word, high) & 2)


@compiled
def measure(spins: Words, plan: DiscretePlan, sums: Sums) -> None:
    links, total = len(plan.pairs), broadcast(0)
    for site in range(len(plan.order)):
        total += look_up(get(plan.singles, 0), get(spins, site))
    put(sums, links, total)
    for link in range(links):
        total = broadcast(0)
        for site in range(len(plan.order)):
            total += look_up(
                get(plan.pairs, link), get(spins, site) + get(spins, plan.neighbours[site, link])
            )
        put(sums, link, total)


@compiled
def flip_clusters(
    spins: Words, plan: DiscretePlan, rung: int, index: int, step: int, scratch: Scratch
) -> None:
    cuts, sites = plan.cuts[rung], len(plan.order)
    for first in range(0, sites, BATCH // 4):
        draw(
            scratch.words,
            Move(plan.key0, plan.key1, first, step, 0),
            BOND,
            index,
            min(BATCH, 4 * (sites - first)),
        )
        for site in range(first, min(first + BATCH // 4, sites)):
            near, own, place = plan.neighbours[site], get(spins, site), 4 * (site - first)
            put(scratch.labels, site, get(scratch.words, place) & 1 | 2 * site)
            for link in range(len(cuts)):
                cut = look_up(get(cuts, link), own + get(spins, near[link]))
                bind(scratch, near, site, link, exceeds(greatest(get(scratch.words, place + link), 1), cut))
    flood(scratch, plan.neighbours)
    for site in range(sites):
        own = get(spins, site)
        put(spins, site, own ^ (equal(get(scratch.labels, site) & 1, 1) & ~equal(own, VACANT) & UP))


@inline
def accepted(rise: float, word: int, share: float) -> bool:
    bounded = min(max(rise, 0.0), 64.0)
    chance = (2.0 ** (SQUARINGS + 1) - bounded) / (2.0 ** (SQUARINGS + 1) + bounded)
    for _ in range(SQUARINGS):
        chance *= chance
    return word + 0.5 < chance * (share * 2.0**32)


@inline
def gauged(states: Vector, sign: int) -> Vector:
    """Of an occupied site: UP where the spin is `sign`, and otherwise DOWN."""
    return states ^ (UP if sign < 0 else DOWN)


@compiled
def jump(
    spins: Words, plan: DiscretePlan, rung: int, index: int, step: int, scratch: Scratch, sums: Sums
) -> None:
    sites, labels, mixed, surplus = len(plan.order), scratch.labels, broadcast(0), broadcast(0)
    for site in range(sites):
        draw(scratch.words, Move(plan.key0, plan.key1, site, step, 0), JUMP, index, 1)
        put(labels, site, get(scratch.words, 0) & 1 | 2 * site)
        near, own = plan.neighbours[site], get(spins, site)
        for link in range(len(plan.pairs)):
            other = get(spins, near[link])
            vacant, other_vacant = equal(own, VACANT), equal(other, VACANT)
            bind(scratch, near, site, link, ~(vacant ^ other_vacant))
            unlike = gauged(own ^ other, plan.gauge[site] * plan.gauge[near[link]])
            mixed |= unlike & ~(vacant | other_vacant)
    flood(scratch, plan.neighbours)
    for site in range(sites):  # The labels give way to the spins on offer.
        label, vacant = get(labels, site), equal(get(spins, site), VACANT)
        surplus += equal(label >> 1, site) & (vacant | 1)
        put(
            labels,
            site,
            select(vacant, gauged(equal(label & 1, 0) & UP, plan.gauge[site]), broadcast(VACANT)),
        )
    measure(spins, plan, sums[0])
    measure(labels, plan, sums[1])
    draw(scratch.words, Move(plan.key0, plan.key1, sites, step, 0), JUMP, index, 1)
    taken = 0
    for lane in range(SIZE):
        rise = 0.0
        for k in range(plan.weights.shape[1]):
            rise += plan.weights[rung, k] * (sums[1, k, lane] - sums[0, k, lane])
        rise += LN_2 * np.int32(element(surplus, lane))
        taken |= accepted(rise, scratch.words[lane], JUMP_SHARE) << lane
    for site in range(sites):
        put(spins, site, where(taken & ~nonzero(mixed), get(labels, site), get(spins, site)))


@compiled
def swap_rungs(
    ladder: Words, plan: DiscretePlan, first_chain: int, step: int, words: Words, sums: Sums
) -> None:
    for rung in range(step % 2, len(ladder) - 1, 2):
        cold, warm, taken = ladder[rung], ladder[rung + 1], 0
        measure(cold, plan, sums[0])
        measure(warm, plan, sums[1])
        draw(words, Move(plan.key0, plan.key1, 0, step, 0), SWAP, first_chain + (rung << RUNG_SHIFT), 1)
        for lane in range(SIZE):
            rise = 0.0
            for k in range(plan.weights.shape[1]):
                rise += (plan.weights[rung, k] - plan.weights[rung + 1, k]) * (
                    sums[1, k, lane] - sums[0, k, lane]
                )
            taken |= accepted(rise, words[lane], 1.0) << lane
        for site in range(len(plan.order)):
            below, above = get(cold, site), get(warm, site)
            put(cold, site, where(taken, above, below))
            put(warm, site, where(taken, below, above))


@kernel
def advance(
    groups: Words,
    plan: DiscretePlan,
    first_step: int,
    thin: int,
    out: Records,
    scratch: Scratch,
    sums: Sums,
    rank: int,
    threads: int,
) -> None:
    for group in range(rank, len(groups), threads):
        ladder, first_chain = groups[group], group * SIZE
        for record in range(out.spins.shape[1]):
            for step in range(first_step + record * thin, first_step + (record + 1) * thin):
                for rung in range(len(ladder)):
                    index = first_chain + (rung << RUNG_SHIFT)
                    for move in range(step * plan.sweeps, (step + 1) * plan.sweeps):
                        sweep(ladder[rung], plan, rung, index, move, scratch.words)
                    if plan.clusters:
                        flip_clusters(ladder[rung], plan, rung, index, step, scratch)
                    if plan.jumps:
                        jump(ladder[rung], plan, rung, index, step, scratch, sums)
                swap_rungs(ladder, plan, first_chain, step, scratch.words, sums)
            measure(ladder[0], plan, sums[0])
            for lane in range(min(SIZE, len(out.spins) - first_chain)):
                spins, column = out.spins[first_chain + lane, record], ladder[0, lane:]
                for site in range(len(spins)):
                    spins[site] = (column[np.uint64(site * SIZE)] + 1 >> 1) - 1
                for k in range(out.sums.shape[2]):
                    out.sums[first_chain + lane, record, k] = sums[0, k, lane]


class NumbaDiscreteChains:
    def __init__(self, start: Spins, threads: int) -> None:
        (self.chains, self.rungs, self.sites), self.threads = start.shape, threads
        self.groups = into_groups(np.array(STATES, np.uint32)[start + 1])

    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        spins = np.empty((self.chains, count, self.sites), np.int8)
        out, plan = (
            Records(spins, np.empty((self.chains, count, len(plan.pairs) + 1), np.int64)),
            in_vectors(plan),
        )
        ladders = self.groups.reshape(len(self.groups), self.rungs, -1)

        def run(rank: int, threads: int) -> None:
            sums = aligned_zeros(2, MOST_SUMS, SIZE).view(np.int32)
            advance(ladders, plan, step, thin, out, Scratch.of(plan.neighbours), sums, rank, threads)

        share_groups(run, self.groups, count * thin * plan.sweeps, self.threads)
        return out


class NumbaDiscreteSampler(DiscreteSampler):
    def open(self, start: Spins, threads: int) -> NumbaDiscreteChains:
        return NumbaDiscreteChains(start, threads)


SAMPLER = NumbaDiscreteSampler()
