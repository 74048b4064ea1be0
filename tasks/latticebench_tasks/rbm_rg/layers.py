"""Train a stack one layer at a time, and score each layer on samples that it never saw."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from latticebench.experiment import Context
from latticebench.plugins.guards import checked
from latticebench.rbm import RBM
from latticebench.rbm.contract import Machine, Packed, Reals, Rule
from latticebench.rbm.stack import RbmStack, choose_spins
from latticebench.rbm.training import rates, train
from latticebench.sampling import bits, stream
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric
from latticebench_tasks.rbm_rg.parameters import RbmRgParameters

RUNS = 200  # The rows are cut into this many runs, and every tenth run is held out.
MOST_SCORED = 2000
SITES_IN_A_SCORE, SITES_ON_A_CURVE = 32, 2
POINTS_ON_A_CURVE = 20
VALUES_AT_ONCE = 2**18


class Rows(NamedTuple):
    """One layer's packed spins."""

    training: Packed
    held_out: Packed


def hold_out(packed: Packed) -> Rows:
    """Hold out a tenth of the rows, in whole runs, so that few have a correlated neighbour in training."""
    run_of_row = np.arange(len(packed)) * min(RUNS, len(packed)) // len(packed)
    held = run_of_row % 10 == 9
    return Rows(packed[~held], packed[held][:: math.ceil(held.sum() / MOST_SCORED)])


def mean_of(values: Floats) -> Metric:
    """Return the mean of one value for each held-out row.

    The error comes from the steps between consecutive runs of rows. The largest are clipped, since
    pooled data really do change where one temperature ends and the next begins.
    """
    runs = [run.mean() for run in np.array_split(values, min(RUNS // 2, len(values)))]
    steps = np.abs(np.diff(runs))
    variance = np.mean(np.minimum(steps, 2 * np.quantile(steps, 0.9)) ** 2) / 2
    return Metric(float(values.mean()), math.sqrt(variance / len(runs)))


def log_cosh(x: Reals) -> Reals:
    """Return ln(2 cosh x), without overflow."""
    return np.abs(x) + np.log1p(np.exp(-2 * np.abs(x)))


def log_conditionals(machine: Machine, fields: Reals, spins: Any, sites: Any) -> Floats:
    """Return log p(v_i | the other visible units), for the site i and spin v_i of each row of fields."""
    flipped = fields - 2 * spins[:, None] * machine.weights[sites]
    gain = (log_cosh(flipped) - log_cosh(fields)).sum(axis=1, dtype=np.float64)
    return -np.logaddexp(0, gain - 2 * spins * machine.visible_bias[sites])


@dataclass(frozen=True)
class Layer:
    """One layer of a stack: its numbers of visible and hidden units, and the spins that it learns from."""

    name: str
    shape: tuple[int, int]
    rows: Rows
    context: Context

    def _key(self, use: str) -> stream.Key:
        return stream.derive_key(self.context.seed, "rbm-rg", self.name, use)

    def _fields(self, machine: Machine, packed: Packed) -> Reals:
        fields = self.context.kernels[RBM].fields(machine, packed, self.context.threads)
        return checked(fields, "fields", (len(packed), self.shape[1]), np.float32)

    def pseudo_likelihood(self, machine: Machine, sites: int) -> Floats:
        """Return each held-out row's mean log p(v_i | the rest), over this many random sites of its own."""
        held_out = self.rows.held_out
        fields = self._fields(machine, held_out)
        generator = np.random.default_rng(self._key("score"))
        scores = []
        for chosen in generator.integers(self.shape[0], size=(sites, len(held_out))):
            packed_bytes = held_out[np.arange(len(held_out)), chosen // 8]
            up = (packed_bytes >> (7 - chosen % 8)) & 1
            scores.append(log_conditionals(machine, fields, 2 * up.astype(np.float32) - 1, chosen))
        return np.mean(scores, axis=0)

    def train(self, params: RbmRgParameters) -> tuple[Machine, list[dict[str, Any]]]:
        """Return the trained machine, and the rows of its learning curve."""
        context = self.context
        context.progress.begin(f"Training {self.name}, {self.shape[0]} to {self.shape[1]}", params.epochs + 1)
        rule = Rule(params.batch, params.steps, params.persistent, params.momentum, params.l1)
        schedule = rates(params.rate or min(0.02, params.batch / 1000), params.epochs)
        key = self._key("training")
        machines = train(
            context.kernels[RBM], self.rows.training, self.shape, rule, schedule, key, context.threads
        )
        scored_every = math.ceil(params.epochs / POINTS_ON_A_CURVE)
        curve = []
        for epoch, machine in enumerate(machines):
            if epoch % scored_every == 0 or epoch == params.epochs:
                value, error = mean_of(self.pseudo_likelihood(machine, SITES_ON_A_CURVE))
                curve.append({"epoch": epoch, "pseudo_likelihood": value, "pseudo_likelihood_err": error})
            context.progress.advance(1)
        return machine, curve

    def sample_hidden(self, machine: Machine) -> Rows:
        """Draw the hidden spins of every row. They are the data of the next layer."""
        generator = np.random.default_rng(self._key("above"))
        rows_at_once = 1 + VALUES_AT_ONCE * 8 // self.shape[1]

        def hidden(packed: Packed) -> Packed:
            chunks = np.split(packed, range(rows_at_once, len(packed), rows_at_once))
            spins = (choose_spins(self._fields(machine, chunk), generator) for chunk in chunks)
            return np.vstack([bits.pack_rows(each) for each in spins])

        return Rows(hidden(self.rows.training), hidden(self.rows.held_out))


class TrainedStack(NamedTuple):
    stack: RbmStack
    layers: list[Layer]
    curves: list[dict[str, Any]]
    """The rows of every layer's learning curve."""


def train_stack(
    name: str, rows: Rows, units: list[int], params: RbmRgParameters, context: Context
) -> TrainedStack:
    """Train each layer on the hidden spins of the one below. The name sets the stack's random numbers."""
    layers: list[Layer] = []
    machines: list[Machine] = []
    curves = []
    for number, shape in enumerate(pairwise(units), 1):
        if layers:
            rows = layers[-1].sample_hidden(machines[-1])
        layer = Layer(f"{name} {number}", shape, rows, context)
        machine, curve = layer.train(params)
        layers.append(layer)
        machines.append(machine)
        curves += [{"layer": number, **row} for row in curve]
    return TrainedStack(RbmStack(tuple(machines)), layers, curves)


def shuffle_sites(packed: Packed, order: Any) -> Packed:
    """Rearrange the sites of every row alike, which keeps every correlation and loses the geometry."""
    chunks = np.array_split(packed, 1 + packed.size // VALUES_AT_ONCE)
    return np.vstack(
        [np.packbits(np.unpackbits(chunk, axis=1).take(order, axis=1), axis=1) for chunk in chunks]
    )
