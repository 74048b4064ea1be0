"""Sampling an action: adapt the moves, freeze them, find burn-in and thinning, and record."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError
from latticebench.ising.strategy import choose_chains
from latticebench.phi4.action import Action
from latticebench.phi4.contract import Fields, FieldSampler, Plan, Reals
from latticebench.plugins.guards import checked
from latticebench.progress import Progress
from latticebench.sampling import stream
from latticebench.statistics.autocorrelation import Floats, Memory, Split
from latticebench.statistics.pilot import Schedule, lags_needed, run_pilot

VALUES_PER_CALL = 2**21
VALUES_IN_CACHE = 2**15
UPDATES_PER_CALL = 2**26
SITE_UPDATE_LIMIT = 2**31
ADAPTATIONS = 6
SMALL_SITES = 36

Measure = Callable[[Floats], list[Floats]]
"""From float64[samples, sites] to some numbers for each sample."""


def local_moves(sites: int) -> tuple[int, float]:
    """Sweeps in a step, and the longest Metropolis step in widths of a site's conditional distribution.

    On a large lattice short steps do better, as they disturb over-relaxation less.
    """
    return (6, 3.0) if sites <= SMALL_SITES else (3, 1.2)


def in_pieces(measure: Measure, fields: NDArray[Any]) -> Floats:
    """[quantity, ...] for fields[..., sites], a few samples at a time so that they stay in cache."""
    rows = fields.reshape(-1, fields.shape[-1])
    step = 1 + VALUES_IN_CACHE // rows.shape[1]
    pieces = [measure(rows[first : first + step].astype(np.float64)) for first in range(0, len(rows), step)]
    return np.concatenate(pieces, axis=1).reshape(-1, *fields.shape[:-1])


def basics(action: Action, fields: Floats) -> list[Floats]:
    """The action, phi^2 and phi, each per site."""
    mean = np.full(action.sites, 1 / action.sites)
    return [action(fields) / action.sites, (fields * fields) @ mean, fields @ mean]


class Chains:
    """Open chains of one action, in calls of bounded time and memory."""

    def __init__(
        self, sampler: FieldSampler, action: Action, key: stream.Key, chains: int, threads: int
    ) -> None:
        self.action, self.key, self.chains, self.move = action, key, chains, 0
        a, b = action.a.ravel(), action.b.ravel()
        words = stream.words(
            key, stream.Purpose.START, 0, np.arange(action.sites), np.arange(chains)[:, None]
        )[0]
        start = (words / 2**31 - 1) / np.sqrt(np.abs(a) + np.sqrt(b))
        self.open: Callable[[Reals], Fields] = lambda fields: sampler.open(fields, threads)
        self.fields = self.open(start.astype(np.float32))
        self._adapt(start)

    def _adapt(self, fields: Floats) -> None:
        """Fit each site's step to its mean curvature, and its reflection to its slope in the local field."""
        action = self.action
        a, b, felt = action.a.ravel(), action.b.ravel(), fields @ action.hopping - action.r.ravel()
        curvature = np.maximum(2 * a + 12 * b * (fields**2).mean(axis=0), np.sqrt(b))
        slope = (fields * felt).mean(axis=0) / ((felt**2).mean(axis=0) + 1e-30)
        centres = np.where(b > 0, np.maximum(slope, 1 / curvature), 1 / curvature)
        sweeps, widths = local_moves(action.sites)
        self.plan = Plan.of(action, self.key, widths / np.sqrt(curvature), centres, sweeps)

    def retarget(self, action: Action, fields: Reals) -> None:
        """Carry on from the last of fields[chain, record] under a nearby action, and fit the moves."""
        self.action, self.fields = action, self.open(np.ascontiguousarray(fields[:, -1]))
        self._adapt(fields.reshape(-1, action.sites).astype(np.float64))

    def reverse(self, fields: Reals) -> None:
        """Carry on from fields[chain, site] or their negatives, by a heat bath.

        A weak linear term on many sites ties every large cluster to the ghost, and so stops it flipping.
        """
        words = stream.words(self.key, stream.Purpose.FIELD_SIGN, self.move, 0, np.arange(self.chains))[0]
        flipped = 2 * (words + 0.5) / 2**32 - 1 < np.tanh(fields @ self.action.r.ravel())
        self.fields = self.open(np.where(flipped[:, None], -fields, fields))

    def adapt(self) -> None:
        for _ in range(ADAPTATIONS):
            fields = np.concatenate(list(self.record(1, 2 + 64 // self.chains)), axis=1)
            self._adapt(fields.reshape(-1, self.action.sites).astype(np.float64))

    def record(self, thin: int, count: int) -> Iterator[Reals]:
        values, moves = max(self.chains, 16) * self.action.sites, self.plan.sweeps + self.plan.clusters
        steps = max(1, UPDATES_PER_CALL // (values * moves))
        block = max(1, min(VALUES_PER_CALL // values, steps // max(thin, 1)))
        for first in range(0, count, block):
            records, left = min(block, count - first), thin
            for part in [steps] * (max(thin - 1, 0) // steps):  # Only where a block is a single record.
                self.fields.record(self.plan, self.move, part, 1)
                self.move, left = self.move + part * moves, left - part
            fields = self.fields.record(self.plan, self.move, left, records)
            self.move += left * records * moves
            if not np.isfinite(
                checked(fields, "record", (self.chains, records, self.action.sites), np.float32)
            ).all():
                raise ContractError("record returned NaN or infinity")
            yield fields


@dataclass(frozen=True)
class FieldSample:
    action: Action
    schedule: Schedule
    split: Split
    measured: Floats
    """[quantity, chain, record] of `basics`."""
    extra: Floats
    """The same of the measure that was asked for, perhaps over the first records only."""
    last: Reals

    @property
    def watched(self) -> list[Floats]:
        return watched(self.action, self.measured)

    @cached_property
    def memory(self) -> Memory:
        return self.split.slowest(self.watched)

    def rows(self, quantities: Floats) -> list[Floats]:
        return [self.split.rows(values) for values in quantities]


def watched(action: Action, measured: Floats) -> list[Floats]:
    """With a linear term the sign matters, and is slow. Without one, it is drawn afresh for each sample."""
    return [measured[0], measured[1], measured[2] if action.r.any() else np.abs(measured[2])]


@dataclass(frozen=True)
class FieldSampling:
    sampler: FieldSampler
    samples: int
    seed: int = 0
    threads: int = 1
    chains: int | None = None
    thin: int | None = None
    burn_in: int | None = None
    tuning_limit: int | None = None
    progress: Progress = field(default_factory=Progress)

    def split(self, sites: int) -> Split:
        return Split(self.samples, min(self.chains or choose_chains(16 * sites, self.samples), self.samples))

    def run(
        self,
        action: Action,
        measure: Measure | None = None,
        sink: Callable[[int, Reals], None] | None = None,
        label: str = "",
        most: float = math.inf,
    ) -> FieldSample:
        """`sink` takes a record's number and fields[chain, record] from there on.

        `label` sets runs of one action apart. `measure` stops once it has seen `most` samples.
        """
        split, key = self.split(action.sites), stream.derive_key(self.seed, "phi4", action.digest, label)
        chains = Chains(self.sampler, action, key, split.chains, self.threads)
        chains.adapt()
        schedule, extra, first = self._equilibrate(chains, split), [], 0
        measured = np.empty((3, split.chains, split.length))
        self.progress.begin("Sampling the field", split.length)
        for fields in chains.record(schedule.thin, split.length):
            block = slice(first, first := first + fields.shape[1])
            signs = 1 - np.float32(2) * (stream.coins(key, split.chains, block) & (not action.r.any()))
            measured[..., block] = in_pieces(partial(basics, action), fields)
            measured[2, :, block] *= signs
            checked_too = measure and block.start * split.chains < most
            if sink or checked_too or block.stop == split.length:
                fields *= signs[..., None]
            if sink:
                sink(block.start, fields)
            if measure and checked_too:
                extra.append(in_pieces(measure, fields))
            self.progress.advance(fields.shape[1])
        return FieldSample(
            action, schedule, split, measured, np.concatenate(extra or [measured[:0]], axis=2), fields[:, -1]
        )

    def _equilibrate(self, chains: Chains, split: Split) -> Schedule:
        action = chains.action

        def observe(steps: NDArray[np.int64], count: int) -> Iterator[Floats]:
            for fields in chains.record(int(steps[0]), count):
                yield np.array([watched(action, in_pieces(partial(basics, action), fields))])

        schedule = Schedule(0, self.thin or 1)
        if self.thin is None or self.burn_in is None:
            steps = SITE_UPDATE_LIMIT // (action.sites * max(split.chains, 16) * (chains.plan.sweeps + 1))
            limit = self.tuning_limit or max(min(steps, 2**18), 64 * lags_needed(action.sites, split))
            (schedule,) = run_pilot(observe, action.sites, split, [limit])
        if (more := (self.burn_in or 0) - schedule.burn_in) > 0:
            next(chains.record(more, 1))
        return replace(
            schedule, burn_in=max(schedule.burn_in, self.burn_in or 0), thin=self.thin or schedule.thin
        )
