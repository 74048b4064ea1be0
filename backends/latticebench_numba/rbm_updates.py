"""The compiled part of the Numba `rbm` kernel. Each thread owns some panels of each layer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.rbm.contract import Reals, Rule
from latticebench.sampling.stream import Purpose
from latticebench_numba.jit import compiled, inline, kernel
from latticebench_numba.philox import Move, random_words, uniform
from latticebench_numba.rbm_products import PANEL, accumulate, transpose
from latticebench_numba.simd import SIZE, Vector, Words, broadcast, load, nonzero, ramp
from latticebench_numba.simd_floats import (
    as_floats,
    as_words,
    exp_minus,
    get_floats,
    less,
    put_floats,
    to_floats,
)
from latticebench_numba.threads import Team, meet, share

HIDDEN, VISIBLE = int(Purpose.RBM_HIDDEN), int(Purpose.RBM_VISIBLE)
SIGN = 0x80000000


class Panels(NamedTuple):
    """A machine, or its velocity, padded with zeros."""

    weights: Reals  # [hidden panel, visible panel, tile]
    visible_bias: Reals  # [panel, unit]
    hidden_bias: Reals


class Layers(NamedTuple):
    """The chains' two layers. Spins are [panel, row], with the first unit in a word's lowest bit."""

    visible: Words
    hidden: Words
    positive: Reals  # The hidden means, [panel, row x unit].
    negative: Reals


class RbmScratch(NamedTuple):
    """What each thread has to itself."""

    batch: Words  # [panel, row]
    by_unit: Words  # [word, unit], of the batch and then the chains.
    rows: Reals
    tile: Reals
    tables: Reals


@inline
def tanh(x: Vector) -> Vector:
    """Compute tanh from exp(-2 |x|), and then restore the sign."""
    small = exp_minus(as_floats(as_words(x) & ~SIGN) * 2.0)
    return as_floats(as_words((1.0 - small) / (1.0 + small)) | as_words(x) & SIGN)


@inline
def fill_with_bias(panel: Reals, count: int, bias: Reals) -> None:
    for n in range(2 * count):
        put_floats(panel, n, get_floats(bias, n & 1))


@compiled
def hidden_layer_fields(
    machine: Panels, panel: int, visible: Words, count: int, fields: Reals, tables: Reals
) -> None:
    """Fill `fields` with those on one panel of hidden units, for `count` rows."""
    fill_with_bias(fields, count, machine.hidden_bias[panel])
    for word in range(len(visible)):
        accumulate(fields, visible[word], count, machine.weights[panel, word], tables)


@compiled
def visible_layer_fields(machine: Panels, panel: int, hidden: Words, count: int, work: RbmScratch) -> None:
    """Fill `work.rows` with the fields on one panel of visible units, for `count` rows."""
    fill_with_bias(work.rows, count, machine.visible_bias[panel])
    for word in range(len(hidden)):
        transpose(machine.weights[word, panel], work.tile, work.tables)
        accumulate(work.rows, hidden[word], count, work.tile, work.tables)


@compiled
def to_means(fields: Reals, count: int) -> None:
    for n in range(2 * count):
        put_floats(fields, n, tanh(get_floats(fields, n)))


@inline
def draw_bits(words: Vector, means: Vector) -> int:
    """Draw 16 spins with these means, as the bits of an integer."""
    return nonzero(less(uniform(words) * 2.0 - 1.0, means))


@compiled
def draw(means: Reals, count: int, move: Move, purpose: int, panel: int, spins: Words) -> None:
    """Fill `spins` with one panel of random spins that have these means."""
    for group in range((count + 3) // 4):
        address = Move(move.key0, move.key1, group, move.number, 0)
        left = random_words(address, purpose, ramp(PANEL * panel, 1), 0)
        right = random_words(address, purpose, ramp(PANEL * panel + SIZE, 1), 0)
        for k in range(4):
            row = 4 * group + k
            if row < count:
                spins[row] = (
                    draw_bits(left[k], get_floats(means, 2 * row))
                    | draw_bits(right[k], get_floats(means, 2 * row + 1)) << SIZE
                )


@compiled
def by_unit(visible: Words, count: int, first: int, out: Words) -> None:
    """Turn `count` rows of spins into words of 32 rows, from out[first] on."""
    for word in range((count + 31) // 32):
        units = out[first + word]
        for panel in range(len(visible)):
            low, high = load(visible[panel], 32 * word), load(visible[panel], 32 * word + SIZE)
            for bit in range(PANEL):
                units[PANEL * panel + bit] = nonzero(low & 1 << bit) | nonzero(high & 1 << bit) << SIZE


@compiled
def push_weights(
    velocity: Panels,
    panel: int,
    means: Reals,
    count: int,
    scale: float,
    spins: Words,
    units: int,
    work: RbmScratch,
) -> None:
    """Add to a panel's velocity `scale` times the sums over rows of v m and of m."""
    for word in range((count + 31) // 32):
        for n in range(2 * PANEL):
            row = 32 * word + n // 2
            scaled = get_floats(means, 2 * row + n % 2) * scale if row < count else as_floats(broadcast(0))
            put_floats(work.tile, n, scaled)
            put_floats(
                velocity.hidden_bias[panel], n % 2, get_floats(velocity.hidden_bias[panel], n % 2) + scaled
            )
        accumulate(velocity.weights[panel, 0], spins[word], units, work.tile, work.tables)


@compiled
def push_bias(velocity: Reals, data: Words, ends: Words, count: int, scale: float) -> None:
    """Add to a panel's velocity `scale` times the sum over rows of v - v'."""
    for half in range(2):
        places = ramp(SIZE * half, 1)
        excess = broadcast(-count)
        for row in range(count):
            excess += (broadcast(data[row]) >> places & 1) + (~broadcast(ends[row]) >> places & 1)
        put_floats(velocity, half, get_floats(velocity, half) + to_floats(excess) * (2 * scale))


@compiled
def slow_down(values: Reals, velocity: Reals, vectors: int, momentum: float, penalty: float) -> None:
    """Scale the velocity by the momentum, and take off the L1 penalty."""
    for n in range(vectors):
        value = get_floats(values, n)
        signed = less(value, 0.0) | less(0.0, value)
        pull = as_words(penalty) & signed ^ as_words(value) & SIGN  # penalty x sign(value)
        put_floats(velocity, n, get_floats(velocity, n) * momentum - as_floats(pull))


@compiled
def add_velocity(values: Reals, velocity: Reals, vectors: int) -> None:
    for n in range(vectors):
        put_floats(values, n, get_floats(values, n) + get_floats(velocity, n))


@kernel
def train(
    machine: Panels,
    velocity: Panels,
    chains: Layers,
    data: Words,
    order: NDArray[np.int64],
    units: int,
    rule: Rule,
    rate: float,
    first: Move,
    work: RbmScratch,
    team: Team,
) -> None:
    """Make an update, as `Rule` defines it, for each batch of `order`.

    `first` has the key, and the number of the first Gibbs step.
    """
    hidden = range(*share(team, len(chains.hidden)))  # This thread's panels.
    visible = range(*share(team, len(chains.visible)))
    number = first.number
    for start in range(0, len(order), rule.batch):
        count = min(rule.batch, len(order) - start)
        for row in range(count):
            for panel in range(len(work.batch)):
                work.batch[panel, row] = data[order[start + row], panel]
        for panel in hidden:
            hidden_layer_fields(machine, panel, work.batch, count, chains.positive[panel], work.tables)
            to_means(chains.positive[panel], count)
        for step in range(rule.steps + 1):  # The last turn only finds the means at the chains' ends.
            move = Move(first.key0, first.key1, 0, number + step, 0)
            for panel in hidden:
                means = chains.negative[panel] if step or rule.persistent else chains.positive[panel]
                if step or rule.persistent:
                    hidden_layer_fields(machine, panel, chains.visible, count, means, work.tables)
                    to_means(means, count)
                if step < rule.steps:
                    draw(means, count, move, HIDDEN, panel, chains.hidden[panel])
            if step < rule.steps:
                meet(team)
                for panel in visible:
                    visible_layer_fields(machine, panel, chains.hidden, count, work)
                    to_means(work.rows, count)
                    draw(work.rows, count, move, VISIBLE, panel, chains.visible[panel])
                meet(team)
        number += rule.steps
        scale = rate / count
        words = (count + 31) // 32
        by_unit(work.batch, count, 0, work.by_unit)
        by_unit(chains.visible, count, words, work.by_unit)
        for panel in hidden:
            weights, speeds = machine.weights[panel, 0], velocity.weights[panel, 0]
            slow_down(weights, speeds, 2 * units, rule.momentum, rate * rule.l1)
            slow_down(machine.hidden_bias[panel], velocity.hidden_bias[panel], 2, rule.momentum, 0.0)
            push_weights(velocity, panel, chains.positive[panel], count, scale, work.by_unit, units, work)
            ends = work.by_unit[words:]
            push_weights(velocity, panel, chains.negative[panel], count, -scale, ends, units, work)
            add_velocity(weights, speeds, 2 * units)
            add_velocity(machine.hidden_bias[panel], velocity.hidden_bias[panel], 2)
        for panel in visible:
            slow_down(machine.visible_bias[panel], velocity.visible_bias[panel], 2, rule.momentum, 0.0)
            push_bias(velocity.visible_bias[panel], work.batch[panel], chains.visible[panel], count, scale)
            add_velocity(machine.visible_bias[panel], velocity.visible_bias[panel], 2)


@kernel
def hidden_fields(machine: Panels, data: Words, out: Reals, work: RbmScratch, team: Team) -> None:
    """Fill out[row, padded unit] with the hidden fields of this thread's rows of the data."""
    first, last = share(team, len(data))
    for start in range(first, last, work.batch.shape[1]):
        count = min(work.batch.shape[1], last - start)
        for row in range(count):
            for panel in range(len(work.batch)):
                work.batch[panel, row] = data[start + row, panel]
        for panel in range(len(machine.weights)):
            hidden_layer_fields(machine, panel, work.batch, count, work.rows, work.tables)
            for n in range(2 * count):
                put_floats(out[start + n // 2], 2 * panel + n % 2, get_floats(work.rows, n))
