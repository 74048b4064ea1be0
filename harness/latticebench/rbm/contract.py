"""The contract of the `rbm` kernel.

Units are -1 or +1, and p(v, h) is proportional to exp(v W h + c v + b h). Given the other layer, a unit
with the field x is +1 with probability (1 + tanh x) / 2.
Rows of spins are packed as in `latticebench.sampling.bits`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.stream import Key

Reals = NDArray[np.float32]
Packed = NDArray[np.uint8]


class Machine(NamedTuple):
    """The parameters W, c and b of one machine."""

    weights: Reals
    """W[visible, hidden]."""
    visible_bias: Reals
    hidden_bias: Reals

    def transposed(self) -> "Machine":
        """Return the same machine, with its layers exchanged."""
        return Machine(self.weights.T, self.hidden_bias, self.visible_bias)


class Rule(NamedTuple):
    """The settings of contrastive divergence. One update works on n <= `batch` rows v of the data:

    1. n chains start from those rows or, if `persistent`, the first n go on from where they were.
       Persistent chains begin as the first `batch` rows of the data.
    2. Each takes `steps` Gibbs steps, hidden layer first, and ends at v'.
    3. With m = tanh(b + v W), the gradients of W, c and b are the means over the n rows of
       v m - v' m', v - v' and m - m'. That of W also has -l1 sign(W).
    4. velocity = momentum velocity + rate gradient, from zero at first, is added to each.
    """

    batch: int
    steps: int = 1
    persistent: bool = False
    momentum: float = 0.0
    l1: float = 0.0


class Training(Protocol):
    """A machine with its velocity, chains and data, kept in whatever form and place suits the backend."""

    def train(self, order: NDArray[np.int64], rate: float, key: Key, update: int) -> None:
        """Make one update for each `batch` rows of the data in this order, and one for any that are left.

        Updates are numbered from `update`. Other numbers or another key must give other random numbers.
        """

    def machine(self) -> Machine:
        """Return a copy of the machine as it is now."""

    def chains(self) -> Packed:
        """Return the chains' visible spins, [batch, bytes]. The first n are the last update's v'."""


class Trainer(ABC):
    """What a backend supplies as its `rbm` kernel."""

    @abstractmethod
    def open(self, machine: Machine, data: Packed, rule: Rule, threads: int) -> Training:
        """Start training a copy of the machine. `data` has at least `rule.batch` rows."""

    @abstractmethod
    def fields(self, machine: Machine, visible: Packed, threads: int) -> Reals:
        """Return b + v W for each row v, as [rows, hidden]."""
