"""The Numba `rbm` kernel: its arrays, in the form that `rbm_updates` works on."""

import numpy as np
from numpy.typing import NDArray

from latticebench.rbm.contract import Machine, Packed, Reals, Rule, Trainer
from latticebench.sampling import bits, stream
from latticebench_numba.philox import Move
from latticebench_numba.rbm_products import PANEL, TABLES, TILE
from latticebench_numba.rbm_updates import Layers, Panels, RbmScratch, hidden_fields, train
from latticebench_numba.simd import Words, aligned_zeros
from latticebench_numba.threads import Team, run_all_or_none

PRODUCTS_WORTH_A_THREAD = 2**19  # Between two barriers.
ROWS_AT_ONCE = 160
# Each byte with its bits in the opposite order.
REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little"))


def panels(units: int) -> int:
    """Count the panels that hold so many units."""
    return -(-units // PANEL)


def zeros(*shape: int) -> Reals:
    return aligned_zeros(*shape).view(np.float32)


def to_words(packed: Packed, units: int) -> Words:
    """Repack rows of spins as [row, panel], with the first unit in a word's lowest bit."""
    words = np.zeros((len(packed), panels(units)), np.uint32)
    words.view(np.uint8)[:, : packed.shape[1]] = REVERSED[packed]
    return words


def to_panels(machine: Machine) -> Panels:
    visible, hidden = machine.weights.shape
    rows, columns = panels(visible), panels(hidden)
    padded = Panels(zeros(columns, rows, TILE), zeros(rows, PANEL), zeros(columns, PANEL))
    for panel, weights in enumerate(np.split(machine.weights, range(PANEL, hidden, PANEL), axis=1)):
        padded.weights[panel].reshape(-1, PANEL)[:visible, : weights.shape[1]] = weights
    padded.visible_bias.flat[:visible] = machine.visible_bias
    padded.hidden_bias.flat[:hidden] = machine.hidden_bias
    return padded


def workspace(units: int, count: int) -> RbmScratch:
    """Allocate one thread's space for `count` rows of so many visible units."""
    words = panels(count)
    batch = aligned_zeros(panels(units), 32 * words)
    by_unit = aligned_zeros(2 * words, PANEL * panels(units))
    return RbmScratch(batch, by_unit, zeros(count * PANEL), zeros(TILE), zeros(TABLES))


class NumbaTraining:
    def __init__(self, machine: Machine, data: Packed, rule: Rule, threads: int) -> None:
        self.visible, self.hidden = machine.weights.shape
        self.rule = Rule(rule.batch, rule.steps, bool(rule.persistent), float(rule.momentum), float(rule.l1))
        self.data = to_words(data, self.visible)
        self.panels = to_panels(machine)
        self.velocity = Panels(*(zeros(*array.shape) for array in self.panels))
        rows, columns = 32 * panels(rule.batch), panels(self.hidden)
        spins = aligned_zeros(panels(self.visible), rows), aligned_zeros(columns, rows)
        self.state = Layers(*spins, *zeros(2, columns, rows * PANEL))
        self.state.visible[:, : rule.batch] = self.data[: rule.batch].T
        threads = min(threads, columns, 1 + rule.batch * machine.weights.size // PRODUCTS_WORTH_A_THREAD)
        self.work = [workspace(self.visible, rule.batch) for _ in range(threads)]

    def train(self, order: NDArray[np.int64], rate: float, key: stream.Key, update: int) -> None:
        arrays = self.panels, self.velocity, self.state, self.data, np.array(order, np.int64)
        numbers = self.visible, self.rule, float(rate), Move(*key, 0, update * self.rule.steps, 0)
        arrivals = np.zeros(1, np.int64)
        threads = len(self.work)
        run_all_or_none(lambda n: train(*arrays, *numbers, self.work[n], Team(n, threads, arrivals)), threads)

    def machine(self) -> Machine:
        weights, visible_bias, hidden_bias = self.panels
        weights = np.hstack(list(weights.reshape(len(weights), -1, PANEL)))[: self.visible, : self.hidden]
        return Machine(weights, visible_bias.flat[: self.visible], hidden_bias.flat[: self.hidden])

    def chains(self) -> Packed:
        words = self.state.visible.T[: self.rule.batch].copy()
        return bits.pack_rows(bits.unpack_rows(REVERSED[words.view(np.uint8)], self.visible))


class NumbaTrainer(Trainer):
    def open(self, machine: Machine, data: Packed, rule: Rule, threads: int) -> NumbaTraining:
        return NumbaTraining(machine, data, rule, threads)

    def fields(self, machine: Machine, visible: Packed, threads: int) -> Reals:
        units, hidden = machine.weights.shape
        padded = to_panels(machine)
        data = to_words(visible, units)
        out = np.empty((len(visible), padded.hidden_bias.size), np.float32)
        threads = min(threads, 1 + len(visible) * machine.weights.size // (64 * PRODUCTS_WORTH_A_THREAD))

        def run(rank: int) -> None:
            team = Team(rank, threads, np.zeros(1, np.int64))
            hidden_fields(padded, data, out, workspace(units, ROWS_AT_ONCE), team)

        run_all_or_none(run, threads)
        return out[:, :hidden]


TRAINER = NumbaTrainer()
