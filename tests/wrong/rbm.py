"""Contrastive divergence with a generator of its own. Each mistake overrides one small method."""

from types import MethodType

import numpy as np

from latticebench.rbm import cases
from latticebench.rbm.contract import Machine, Trainer
from latticebench.sampling import bits
from tests.wrong.catalogue import Dial, Fault


class Training:
    def __init__(self, machine, data, rule, mistakes):
        vars(self).update({name: MethodType(method, self) for name, method in mistakes.items()})
        self.now, self.rule = self.adopt(machine), rule
        self.data = bits.unpack_rows(data, len(machine.weights)).astype(np.float32)
        self.velocity, self.ends = [0.0] * 3, self.data[: rule.batch].copy()

    def adopt(self, machine):
        return Machine(*map(np.copy, machine))

    def seed(self, key, number):
        return [*key, number]

    def batches(self, order):
        return np.split(order, range(self.rule.batch, len(order), self.rule.batch))

    def uniforms(self, shape):
        return self.generator.random(shape, np.float32)

    def draw(self, fields):
        return np.where(2 * self.uniforms(fields.shape) - 1 < np.tanh(fields), np.float32(1), np.float32(-1))

    def step(self, visible):
        weights, visible_bias, hidden_bias = self.now
        return self.draw(visible_bias + self.draw(hidden_bias + visible @ weights) @ weights.T)

    def run(self, data):
        visible = self.ends[: len(data)] if self.rule.persistent else data
        for _ in range(self.rule.steps):
            visible = self.step(visible)
        return visible

    def means(self, visible):
        hidden = np.tanh(self.now.hidden_bias + visible @ self.now.weights)
        return [visible.T @ hidden / len(visible), visible.mean(axis=0), hidden.mean(axis=0)]

    def penalty(self):
        return self.rule.l1 * np.sign(self.now.weights)

    def accelerate(self, velocity, push):
        return self.rule.momentum * velocity + push

    def train(self, order, rate, key, update):
        for number, rows in enumerate(self.batches(order), update):
            self.generator = np.random.default_rng(self.seed(key, number))
            ends = self.ends[: len(rows)] = self.run(self.data[rows])
            slopes = list(map(np.subtract, self.means(self.data[rows]), self.means(ends)))
            slopes[0] -= self.penalty()
            self.velocity = [self.accelerate(v, rate * s) for v, s in zip(self.velocity, slopes, strict=True)]
            for values, velocity in zip(self.now, self.velocity, strict=True):
                values += velocity

    def machine(self):
        return Machine(*map(np.copy, self.now))

    def chains(self):
        return np.packbits(self.ends > 0, axis=1)


class Plain(Trainer):
    def __init__(self, rounded=np.float32, **mistakes):
        self.rounded, self.mistakes = rounded, mistakes

    def open(self, machine, data, rule, threads):
        return Training(machine, data, rule, self.mistakes)

    def fields(self, machine, visible, threads):
        weights = machine.weights.astype(self.rounded).astype(np.float32)
        return machine.hidden_bias + bits.unpack_rows(visible, len(weights)) @ weights


def scaled_means(*factors):
    return Plain(means=lambda self, v: list(map(np.multiply, Training.means(self, v), factors)))


def warmer(size):
    return Plain(draw=lambda self, fields: Training.draw(self, fields / (1 + size)))


def over_a_full_batch(self, visible):
    return [mean * len(visible) / self.rule.batch for mean in Training.means(self, visible)]


def mean_field_step(self, visible):
    weights, visible_bias, hidden_bias = self.now
    return self.draw(visible_bias + np.tanh(hidden_bias + visible @ weights) @ weights.T)


def whole_batches(self, order):
    return Training.batches(self, order)[: max(1, len(order) // self.rule.batch)]


FAULTS = [
    Fault("the visible bias gradient is dropped", scaled_means(1, 0, 1), "the update rule"),
    Fault("the hidden bias gradient is dropped", scaled_means(1, 1, 0), "the update rule"),
    Fault("a short batch is averaged as a full one", Plain(means=over_a_full_batch), "the update rule"),
    Fault("a short last batch is dropped", Plain(batches=whole_batches), "short last batch"),
    Fault("L2 for L1", Plain(penalty=lambda self: self.rule.l1 * self.now.weights), "the update rule"),
    Fault("momentum is ignored", Plain(accelerate=lambda self, velocity, push: push), "the update rule"),
    Fault("fields from half-precision weights", Plain(np.float16), "conditionals"),
    Fault("units drawn with the sigmoid of 0 and 1 units", warmer(1), "Gibbs"),
    Fault("Gibbs steps 5% too warm", warmer(0.05), "Gibbs"),
    Fault("Gibbs steps 1% too warm", warmer(0.01), "Gibbs", "full"),
    Fault("hidden units are never drawn", Plain(step=mean_field_step), "Gibbs"),
    Fault("always one step, from the data", Plain(run=lambda self, data: self.step(data)), "Gibbs"),
    Fault(
        "chains share random numbers in pairs",
        Plain(uniforms=lambda self, shape: Training.uniforms(self, shape)[np.arange(shape[0]) // 2]),
        "Gibbs",
    ),
    Fault("the key is ignored", Plain(seed=lambda self, key, number: number), "Gibbs"),
    Fault("every update has the same numbers", Plain(seed=lambda self, key, number: key), "Gibbs"),
    Fault("the generator is never seeded", Plain(seed=lambda *_: None), "a key repeats"),
    Fault("changes its input", Plain(adopt=lambda self, machine: machine), "the update rule"),
    Fault("returns None", Plain(chains=lambda self: None), "the update rule"),
    Fault("returns NaN", scaled_means(1, 1, np.nan), "the update rule"),
    Fault("returns the transpose", Plain(machine=lambda self: self.now.transposed()), "the update rule"),
]
RIGHT = {"plain contrastive divergence": Plain()}
SAMPLES = cases.SAMPLES
DIALS = [Dial("temperature of the Gibbs steps", warmer, "Gibbs", 0.05, 0.01)]
