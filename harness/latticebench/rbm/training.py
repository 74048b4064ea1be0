"""Training one machine from start to finish, on any backend's kernel."""

from collections.abc import Iterator

import numpy as np

from latticebench.errors import ContractError
from latticebench.plugins.guards import checked
from latticebench.rbm.contract import Machine, Packed, Rule, Trainer, Training
from latticebench.sampling import stream

INITIAL_SPREAD = 0.01
PRODUCTS_IN_A_CALL = 2**35  # So that Ctrl-C is heard within a second or so.


def initial_machine(generator: np.random.Generator, visible: int, hidden: int) -> Machine:
    """Draw a machine with small random weights and no biases."""
    weights = INITIAL_SPREAD * generator.standard_normal((visible, hidden), np.float32)
    return Machine(weights, np.zeros(visible, np.float32), np.zeros(hidden, np.float32))


def machine_of(training: Training, like: Machine) -> Machine:
    """Fetch the machine from a kernel, and check that its arrays have the shapes of those of `like`."""
    found = zip(training.machine(), Machine._fields, like, strict=True)
    return Machine(*(checked(array, name, start.shape, np.float32) for array, name, start in found))


def rates(rate: float, epochs: int) -> list[float]:
    """List each epoch's learning rate. It falls in the second half, to take noise out of the weights."""
    return [rate * min(1, 2 * (epochs - epoch) / epochs) for epoch in range(epochs)]


def train(
    trainer: Trainer,
    data: Packed,
    shape: tuple[int, int],
    rule: Rule,
    schedule: list[float],
    key: stream.Key,
    threads: int,
) -> Iterator[Machine]:
    """Yield the machine at the start, and after each epoch.

    `schedule` has each epoch's learning rate. Each epoch takes the rows in a new random order.
    """
    generator = np.random.default_rng(key)
    rule = rule._replace(batch=min(rule.batch, len(data)))
    start = initial_machine(generator, *shape)
    training = trainer.open(start, data, rule, threads)
    products_in_an_update = rule.batch * rule.steps * start.weights.size
    rows_in_a_call = rule.batch * (1 + PRODUCTS_IN_A_CALL // products_in_an_update)
    cuts = range(rows_in_a_call, len(data), rows_in_a_call)
    yield start
    update = 0
    for rate in schedule:
        for order in np.split(generator.permutation(len(data)), cuts):
            training.train(order, rate, key, update)
            update += -(-len(order) // rule.batch)
        machine = machine_of(training, start)
        if not all(np.isfinite(array).all() for array in machine):
            raise ContractError("training gave weights that are not finite")
        yield machine
