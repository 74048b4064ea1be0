"""The benchmark workloads of the `rbm` kernel."""

from functools import partial

import numpy as np

from latticebench.rbm.contract import Rule, Trainer
from latticebench.rbm.training import initial_machine
from latticebench.sampling import stream
from latticebench.sampling.workloads import random_spins
from latticebench.workloads import Timed, Workload, stepped


def updates(size: int, trainer: Trainer, threads: int) -> Timed:
    """With a quarter as many hidden units as sites. CD-1 goes up, down and up, and has two gradients."""
    machine, rule = (
        initial_machine(np.random.default_rng(0), size**2, size**2 // 4),
        Rule(100, 1, False, 0.5, 0.01),
    )
    training = trainer.open(machine, random_spins(20_000, size), rule, threads)

    def train(count: int) -> None:
        training.train(np.arange(count * rule.batch) % 20_000, 0.02, stream.derive_key(0), 0)
        training.chains()

    return stepped(train, 5 * rule.batch * machine.weights.size)


def workloads() -> list[Workload]:
    return [Workload("CD-1, batch 100", size, partial(updates, size), "multiplications") for size in (8, 40)]
