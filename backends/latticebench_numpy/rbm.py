"""The reference `rbm` kernel: contrastive divergence, Hinton, Neural Comput. 14, 1771 (2002)."""

import numpy as np
from numpy.typing import NDArray

from latticebench.rbm.contract import Machine, Packed, Reals, Rule, Trainer
from latticebench.sampling import bits, stream
from latticebench.sampling.stream import Purpose
from latticebench_numpy.philox import uniform


def fields(machine: Machine, visible: Reals) -> Reals:
    """Return the field b + v W on each hidden unit."""
    return machine.hidden_bias + visible @ machine.weights


def draw(means: Reals, key: stream.Key, purpose: Purpose, move: int) -> Reals:
    """Draw spins with these means. An address has a word for each of four chains."""
    chains, units = means.shape
    words = stream.words(key, purpose, move, np.arange(-(-chains // 4))[:, None], np.arange(units))
    chance = uniform(words.swapaxes(0, 1).reshape(-1, units)[:chains])
    return np.where(2 * chance - 1 < means, np.float32(1), np.float32(-1))


class NumpyTraining:
    def __init__(self, machine: Machine, data: Packed, rule: Rule) -> None:
        self.data, self.rule = data, rule
        self.current = Machine(*map(np.copy, machine))
        self.velocity = Machine(*map(np.zeros_like, machine))
        self.ends = self._rows(np.arange(rule.batch))

    def _rows(self, rows: NDArray[np.int64]) -> Reals:
        return bits.unpack_rows(self.data[rows], len(self.current.weights)).astype(np.float32)

    def train(self, order: NDArray[np.int64], rate: float, key: stream.Key, update: int) -> None:
        for number, first in enumerate(range(0, len(order), self.rule.batch), update):
            self._update(self._rows(order[first : first + self.rule.batch]), rate, key, number)

    def _update(self, data: Reals, rate: float, key: stream.Key, number: int) -> None:
        """Make one update, as `Rule` defines it."""
        machine, rule, count = self.current, self.rule, len(data)
        positive = np.tanh(fields(machine, data))
        negative = np.tanh(fields(machine, self.ends[:count])) if rule.persistent else positive
        for move in range(number * rule.steps, (number + 1) * rule.steps):
            hidden = draw(negative, key, Purpose.RBM_HIDDEN, move)
            visible = draw(np.tanh(fields(machine.transposed(), hidden)), key, Purpose.RBM_VISIBLE, move)
            negative = np.tanh(fields(machine, visible))
        self.ends[:count] = visible
        gradients = (
            (data.T @ positive - visible.T @ negative) / count - rule.l1 * np.sign(machine.weights),
            (data - visible).mean(axis=0),
            (positive - negative).mean(axis=0),
        )
        for values, velocity, gradient in zip(machine, self.velocity, gradients, strict=True):
            velocity[:] = rule.momentum * velocity + rate * gradient
            values += velocity

    def machine(self) -> Machine:
        return Machine(*map(np.copy, self.current))

    def chains(self) -> Packed:
        return np.packbits(self.ends > 0, axis=1)


class NumpyTrainer(Trainer):
    def open(self, machine: Machine, data: Packed, rule: Rule, threads: int) -> NumpyTraining:
        return NumpyTraining(machine, data, rule)

    def fields(self, machine: Machine, visible: Packed, threads: int) -> Reals:
        return fields(machine, bits.unpack_rows(visible, len(machine.weights)).astype(np.float32))


TRAINER = NumpyTrainer()
