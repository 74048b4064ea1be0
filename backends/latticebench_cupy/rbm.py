"""The CuPy `rbm` kernel. The machine, chains and data stay on the device, and an epoch never waits for it."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from latticebench.rbm.contract import Machine, Packed, Reals, Rule, Trainer
from latticebench.sampling import stream
from latticebench.sampling.stream import Purpose
from latticebench_cupy.device import device_memory, kernel
from latticebench_cupy.source import ceiling

THREADS = 64  # A layer of a batch has only some 10,000 threads, which should reach every multiprocessor.


def narrowed(argument: Any) -> Any:
    """Give a Python number the 32 bits that the kernels take."""
    if isinstance(argument, int):
        return np.uint32(argument)
    if isinstance(argument, float):
        return np.float32(argument)
    return argument


def launch(name: str, threads: int, *arguments: Any) -> None:
    kernel(name)((ceiling(threads, THREADS),), (THREADS,), tuple(map(narrowed, arguments)))


def upload(machine: Machine) -> Any:
    """Copy a machine to the device as one matrix, with the biases as its last column and row."""
    weights, visible_bias, hidden_bias = machine
    matrix = np.block([[weights, visible_bias[:, None]], [hidden_bias, np.zeros(1, np.float32)]])
    return cupy.asarray(matrix, order="C")


def gather(data: Any, order: Any, first: int, count: int, spins: Any) -> None:
    """Fill `spins` with `count` rows of the data, from order[first] on, four rows to a byte."""
    units = spins.shape[1]
    launch("gather_rows", ceiling(count, 4) * units, data, order, spins, np.uint64(first), count, units)


def first_rows(data: Any, count: int, units: int) -> Any:
    """Gather the first rows of the data into a new array."""
    spins = cupy.empty((ceiling(count, 4), units), np.uint8)
    gather(data, cupy.asarray(np.arange(count, dtype=np.int64)), 0, count, spins)
    return spins


def compute_layer(matrix: Any, below: Any, count: int, out: Any, means: bool = True) -> None:
    """Fill `out` with the means of the layer above these spins, or else with its fields."""
    units = out.shape[1]
    launch("layer_fields", ceiling(count, 4) * units, matrix, below, out, count, below.shape[1], units, means)


def draw(means: Any, count: int, spins: Any, key: stream.Key, purpose: Purpose, move: int) -> None:
    """Fill `spins` with random ones that have these means."""
    units = spins.shape[1]
    launch(
        "draw_layer", ceiling(count, 4) * units, means, spins, np.uint64(move), count, units, *key, purpose
    )


class CupyTraining:
    def __init__(self, machine: Machine, data: Packed, rule: Rule) -> None:
        self.rule, self.shape = rule, machine.weights.shape
        visible, hidden = self.shape
        with device_memory():
            self.data = cupy.asarray(data, order="C")
            self.up, self.down = upload(machine), upload(machine.transposed())
            self.velocity = cupy.zeros(self.up.shape, np.float32)
            self.batch, self.ends = (first_rows(self.data, rule.batch, visible) for _ in range(2))
            self.hidden = cupy.zeros((ceiling(rule.batch, 4), hidden), np.uint8)
            self.positive, self.negative, self.visible_means = (
                cupy.empty((rule.batch, units), np.float32) for units in (hidden, hidden, visible)
            )

    def train(self, order: NDArray[np.int64], rate: float, key: stream.Key, update: int) -> None:
        with device_memory():
            rows = cupy.asarray(order, np.int64, order="C")
        for number, first in enumerate(range(0, len(order), self.rule.batch), update):
            count = min(self.rule.batch, len(order) - first)
            gather(self.data, rows, first, count, self.batch)
            self._update(count, rate, key, number)

    def _update(self, count: int, rate: float, key: stream.Key, number: int) -> None:
        """Make one update, as `Rule` defines it, on the rows in `self.batch`."""
        rule = self.rule
        means = self.positive
        compute_layer(self.up, self.batch, count, means)
        if rule.persistent:
            means = self.negative
            compute_layer(self.up, self.ends, count, means)
        for move in range(number * rule.steps, (number + 1) * rule.steps):
            draw(means, count, self.hidden, key, Purpose.RBM_HIDDEN, move)
            compute_layer(self.down, self.hidden, count, self.visible_means)
            draw(self.visible_means, count, self.ends, key, Purpose.RBM_VISIBLE, move)
            means = self.negative
            compute_layer(self.up, self.ends, count, means)
        arrays = self.up, self.down, self.velocity, self.batch, self.positive, self.ends, self.negative
        numbers = count, *self.shape, *map(float, (rate, rule.momentum, rule.l1))
        launch("update_machine", self.up.shape[0] * self.up.shape[1], *arrays, *numbers)

    def machine(self) -> Machine:
        matrix = self.up.get()
        return Machine(matrix[:-1, :-1], matrix[:-1, -1], matrix[-1, :-1])

    def chains(self) -> Packed:
        spins = np.unpackbits(self.ends.get()[:, None], axis=1, count=4, bitorder="little")
        return np.packbits(spins.reshape(-1, self.shape[0])[: self.rule.batch], axis=1)


class CupyTrainer(Trainer):
    def open(self, machine: Machine, data: Packed, rule: Rule, threads: int) -> CupyTraining:
        return CupyTraining(machine, data, rule)

    def fields(self, machine: Machine, visible: Packed, threads: int) -> Reals:
        count = len(visible)
        units, hidden = machine.weights.shape
        with device_memory():
            out = cupy.empty((count, hidden), np.float32)
            spins = first_rows(cupy.asarray(visible, order="C"), count, units)
            compute_layer(upload(machine), spins, count, out, means=False)
        return out.get()


TRAINER = CupyTrainer()
