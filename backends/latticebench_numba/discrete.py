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
from latticebench_numba.chains import into_groups, share_groups
from latticebench_numba.flood import FloodScratch, bind, flood
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.philox import BATCH, Move, draw_words
from latticebench_numba.simd import (
    SIZE,
    Vector,
    Words,
    aligned_zeros,
    broadcast,
    element,
    equal,
    exceeds,
    get,
    greatest,
    load,
    look_up,
    nonzero,
    put,
    select,
    where,
)

SWEEP, BOND = int(Purpose.SPIN_SWEEP), int(Purpose.SPIN_BOND)
JUMP, SWAP = int(Purpose.SPIN_JUMP), int(Purpose.SPIN_SWAP)
DOWN, VACANT, UP = STATES = 0, 1, 3
TABLE = 8  # Entries that one `look_up` reaches.
MOST_SUMS = 5  # Four kinds of link, and the sites.

Sums = NDArray[np.int32]


def by_state(table: NDArray[Any], spin_axes: int) -> NDArray[Any]:
    """Turn the last `spin_axes` axes of a table into one vector, indexed by a state or a sum of two."""
    places = np.array(STATES) if spin_axes == 1 else np.add.outer(STATES, STATES)
    vectors = aligned_zeros(*table.shape[:-spin_axes], SIZE).view(table.dtype)
    vectors[..., places] = table
    return vectors


def in_vectors(plan: DiscretePlan) -> DiscretePlan:
    """Return the same plan, with its tables as this kernel reads them."""
    return plan._replace(
        pairs=by_state(plan.pairs, 2),
        singles=by_state(plan.singles, 1),
        codes=by_state(plan.codes, 1),
        cuts=by_state(plan.cuts, 2),
        thresholds=np.pad(plan.thresholds, [(0, 0), (0, 0), (0, SIZE)]),
    )


@compiled
def sweep(spins: Words, plan: DiscretePlan, rung: int, index: int, move: int, words: Words) -> None:
    """Draw each spin afresh, given its neighbours. Thresholds are looked up `TABLE` entries at a time."""
    lows, highs = plan.thresholds[rung, 0], plan.thresholds[rung, 1]
    links = len(plan.pairs)
    for first in range(0, len(plan.order), BATCH):
        sites = plan.order[first : first + BATCH]
        draw_words(words, Move(plan.key0, plan.key1, first // 4, move, 0), SWEEP, index, len(sites))
        for n in range(len(sites)):
            near = plan.neighbours[np.uint64(sites[n])]
            number = broadcast(0)  # Of the site's surroundings.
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
    """Fill sums[k, lane] with the sums that `DiscretePlan` defines."""
    links = len(plan.pairs)
    total = broadcast(0)
    for site in range(len(plan.order)):
        total += look_up(get(plan.singles, 0), get(spins, site))
    put(sums, links, total)
    for link in range(links):
        total = broadcast(0)
        for site in range(len(plan.order)):
            pair = get(spins, site) + get(spins, plan.neighbours[site, link])
            total += look_up(get(plan.pairs, link), pair)
        put(sums, link, total)


@compiled
def flip_clusters(
    spins: Words, plan: DiscretePlan, rung: int, index: int, step: int, scratch: FloodScratch
) -> None:
    """Make a Swendsen-Wang move on the signs."""
    cuts = plan.cuts[rung]
    sites = len(plan.order)
    for first in range(0, sites, BATCH // 4):
        address = Move(plan.key0, plan.key1, first, step, 0)
        draw_words(scratch.words, address, BOND, index, min(BATCH, 4 * (sites - first)))
        for site in range(first, min(first + BATCH // 4, sites)):
            near = plan.neighbours[site]
            own = get(spins, site)
            place = 4 * (site - first)
            put(scratch.labels, site, get(scratch.words, place) & 1 | 2 * site)
            for link in range(len(cuts)):
                cut = look_up(get(cuts, link), own + get(spins, near[link]))
                bind(scratch, near, site, link, exceeds(greatest(get(scratch.words, place + link), 1), cut))
    flood(scratch, plan.neighbours)
    for site in range(sites):
        own = get(spins, site)
        flipped = equal(get(scratch.labels, site) & 1, 1) & ~equal(own, VACANT)
        put(spins, site, own ^ (flipped & UP))


@inline
def accepted(rise: float, word: int, share: float) -> bool:
    """Accept with the probability share x min(1, exp(-rise)), rounded as on every other backend."""
    bounded = min(max(rise, 0.0), 64.0)
    chance = (2.0 ** (SQUARINGS + 1) - bounded) / (2.0 ** (SQUARINGS + 1) + bounded)
    for _ in range(SQUARINGS):
        chance *= chance
    return word + 0.5 < chance * (share * 2.0**32)


@inline
def gauged(states: Vector, sign: int) -> Vector:
    """Multiply the states of occupied sites by a sign."""
    return states ^ (UP if sign < 0 else DOWN)


@compiled
def jump(
    spins: Words, plan: DiscretePlan, rung: int, index: int, step: int, scratch: FloodScratch, sums: Sums
) -> None:
    """Offer to empty every occupied site, and to fill each cluster of vacancies with a sign of its own.

    The NumPy backend's `jump` explains `surplus` and `mixed`.
    """
    sites = len(plan.order)
    labels = scratch.labels
    mixed, surplus = broadcast(0), broadcast(0)
    for site in range(sites):
        draw_words(scratch.words, Move(plan.key0, plan.key1, site, step, 0), JUMP, index, 1)
        put(labels, site, get(scratch.words, 0) & 1 | 2 * site)
        near = plan.neighbours[site]
        own = get(spins, site)
        for link in range(len(plan.pairs)):
            other = get(spins, near[link])
            vacant, other_vacant = equal(own, VACANT), equal(other, VACANT)
            bind(scratch, near, site, link, ~(vacant ^ other_vacant))
            unlike = gauged(own ^ other, plan.gauge[site] * plan.gauge[near[link]])
            mixed |= unlike & ~(vacant | other_vacant)
    flood(scratch, plan.neighbours)
    for site in range(sites):  # The labels give way to the spins on offer.
        label = get(labels, site)
        vacant = equal(get(spins, site), VACANT)
        surplus += equal(label >> 1, site) & (vacant | 1)  # At a first site: -1 if vacant, or else 1.
        filling = gauged(equal(label & 1, 0) & UP, plan.gauge[site])
        put(labels, site, select(vacant, filling, broadcast(VACANT)))
    measure(spins, plan, sums[0])
    measure(labels, plan, sums[1])
    draw_words(scratch.words, Move(plan.key0, plan.key1, sites, step, 0), JUMP, index, 1)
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
    """Offer to swap lattices with the rung above: even rungs on even steps, and odd on odd."""
    for rung in range(step % 2, len(ladder) - 1, 2):
        cold, warm = ladder[rung], ladder[rung + 1]
        taken = 0
        measure(cold, plan, sums[0])
        measure(warm, plan, sums[1])
        draw_words(words, Move(plan.key0, plan.key1, 0, step, 0), SWAP, first_chain + (rung << RUNG_SHIFT), 1)
        for lane in range(SIZE):
            rise = 0.0
            for k in range(plan.weights.shape[1]):
                gap = plan.weights[rung, k] - plan.weights[rung + 1, k]
                rise += gap * (sums[1, k, lane] - sums[0, k, lane])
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
    scratch: FloodScratch,
    sums: Sums,
    rank: int,
    threads: int,
) -> None:
    """Advance this thread's groups of chains, and record their lowest rung."""
    for group in range(rank, len(groups), threads):
        ladder = groups[group]
        first_chain = group * SIZE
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
                spins = out.spins[first_chain + lane, record]
                column = ladder[0, lane:]
                for site in range(len(spins)):
                    spins[site] = (column[np.uint64(site * SIZE)] + 1 >> 1) - 1  # From a state to its spin.
                for k in range(out.sums.shape[2]):
                    out.sums[first_chain + lane, record, k] = sums[0, k, lane]


class NumbaDiscreteChains:
    def __init__(self, start: Spins, threads: int) -> None:
        self.chains, self.rungs, self.sites = start.shape
        self.threads = threads
        self.groups = into_groups(np.array(STATES, np.uint32)[start + 1])

    def record(self, plan: DiscretePlan, step: int, thin: int, count: int) -> Records:
        spins = np.empty((self.chains, count, self.sites), np.int8)
        out = Records(spins, np.empty((self.chains, count, len(plan.pairs) + 1), np.int64))
        plan = in_vectors(plan)
        ladders = self.groups.reshape(len(self.groups), self.rungs, -1)

        def run(rank: int, threads: int) -> None:
            sums = aligned_zeros(2, MOST_SUMS, SIZE).view(np.int32)
            advance(ladders, plan, step, thin, out, FloodScratch.of(plan.neighbours), sums, rank, threads)

        share_groups(run, self.groups, count * thin * plan.sweeps, self.threads)
        return out


class NumbaDiscreteSampler(DiscreteSampler):
    def open(self, start: Spins, threads: int) -> NumbaDiscreteChains:
        return NumbaDiscreteChains(start, threads)


SAMPLER = NumbaDiscreteSampler()
