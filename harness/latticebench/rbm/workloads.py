"""The benchmark workloads of the `rbm` kernel."""

from collections.abc import Callable
from functools import partial

import numpy as np

from latticebench import stream
from latticebench.conformance import Workload
from latticebench.rbm.contract import Rule, Trainer
from latticebench.rbm.training import initial_machine

PRODUCTS = 5  # Of CD-1: three to go up, down and up again, and two for the gradient.


def prepare(visible: int, hidden: int, samples: int, trainer: Trainer, threads: int) -> Callable[[], object]:
    generator = np.random.default_rng(0)
    data, order = (
        generator.integers(0, 256, (samples, visible // 8), np.uint8),
        generator.permutation(samples),
    )
    rule = Rule(100, momentum=0.5, l1=0.01)
    training = trainer.open(initial_machine(generator, visible, hidden), data, rule, threads)

    def epoch() -> object:
        training.train(order, 0.02, stream.derive_key(0), 0)
        return training.machine()

    return epoch


def workloads() -> list[Workload]:
    return [
        Workload(
            f"CD-1 epoch, {visible:,} x {hidden}, {samples:,} samples",
            partial(prepare, visible, hidden, samples),
            PRODUCTS * visible * hidden * samples,
        )
        for visible, hidden, samples in [(64, 16, 20_000), (1600, 400, 20_000)]
    ]
