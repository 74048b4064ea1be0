"""Training one layer, and scoring it on samples that it never saw."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latticebench.experiment import Context
from latticebench.plugins.guards import checked
from latticebench.rbm import RBM
from latticebench.rbm.contract import Machine, Packed, Reals, Rule
from latticebench.rbm.stack import choose_spins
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
    """Whole runs, so that few held-out rows have a correlated neighbour among the others."""
    held = np.arange(len(packed)) * min(RUNS, len(packed)) // len(packed) % 10 == 9
    return Rows(packed[~held], packed[held][:: math.ceil(held.sum() / MOST_SCORED)])


def mean_of(values: Floats) -> Metric:
    """Of one value for each held-out row.

    The error comes from the steps between consecutive runs of rows. The largest are clipped, since
    pooled data really do change where one temperature ends and the next begins.
    """
    runs = [run.mean() for run in np.array_split(values, min(RUNS // 2, len(values)))]
    steps = np.abs(np.diff(runs))
    variance = np.mean(np.minimum(steps, 2 * np.quantile(steps, 0.9)) ** 2) / 2
    return Metric(float(values.mean()), math.sqrt(variance / len(runs)))


def log_cosh(x: Reals) -> Reals:
    """But for a constant."""
    return np.abs(x) + np.log1p(np.exp(-2 * np.abs(x)))


def log_conditionals(machine: Machine, fields: Reals, spins: Any, sites: Any) -> Floats:
    """log p(v_i | the other visible units), for the site i and spin v_i given for each row of fields."""
    flipped = fields - 2 * spins[:, None] * machine.weights[sites]
    gain = (log_cosh(flipped) - log_cosh(fields)).sum(axis=1, dtype=np.float64)
    return -np.logaddexp(0, gain - 2 * spins * machine.visible_bias[sites])


@dataclass(frozen=True)
class Layer:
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
        """The mean log p(v_i | the rest) of each held-out row, over so many random sites of its own."""
        held, generator = self.rows.held_out, np.random.default_rng(self._key("score"))
        fields, chosen = (
            self._fields(machine, held),
            generator.integers(self.shape[0], size=(sites, len(held))),
        )
        spins = 2 * (held[np.arange(len(held)), chosen // 8] >> 7 - chosen % 8 & 1).astype(np.float32) - 1
        return np.mean(
            [log_conditionals(machine, fields, *each) for each in zip(spins, chosen, strict=True)], axis=0
        )

    def train(self, params: RbmRgParameters) -> tuple[Machine, list[dict[str, Any]]]:
        """The trained machine, and the rows of its curve."""
        rule = Rule(params.batch, params.steps, params.persistent, params.momentum, params.l1)
        context, curve, every = self.context, [], math.ceil(params.epochs / POINTS_ON_A_CURVE)
        context.progress.begin(f"Training {self.name}, {self.shape[0]} to {self.shape[1]}", params.epochs + 1)
        schedule = (
            rates(params.rate or min(0.02, params.batch / 1000), params.epochs),
            self._key("training"),
            context.threads,
        )
        for epoch, machine in enumerate(
            train(context.kernels[RBM], self.rows.training, self.shape, rule, *schedule)
        ):
            if epoch % every == 0 or epoch == params.epochs:
                value, error = mean_of(self.pseudo_likelihood(machine, SITES_ON_A_CURVE))
                curve.append({"epoch": epoch, "pseudo_likelihood": value, "pseudo_likelihood_err": error})
            context.progress.advance(1)
        return machine, curve

    def sample_above(self, machine: Machine) -> Rows:
        generator, step = np.random.default_rng(self._key("above")), 1 + VALUES_AT_ONCE * 8 // self.shape[1]

        def above(packed: Packed) -> Packed:
            chunks = np.split(packed, range(step, len(packed), step))
            return np.vstack(
                [bits.pack_rows(choose_spins(self._fields(machine, c), generator)) for c in chunks]
            )

        return Rows(*map(above, self.rows))


def shuffle_sites(packed: Packed, order: Any) -> Packed:
    """The same rearrangement of every row: it keeps every correlation, and loses the geometry."""
    chunks = np.array_split(packed, 1 + packed.size // VALUES_AT_ONCE)
    return np.vstack(
        [np.packbits(np.unpackbits(chunk, axis=1).take(order, axis=1), axis=1) for chunk in chunks]
    )
