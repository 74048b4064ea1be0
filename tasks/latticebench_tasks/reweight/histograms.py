"""Multi-histogram reweighting, on the distinct energies of one size.

Ferrenberg and Swendsen, Phys. Rev. Lett. 63, 1195 (1989). With one bin for each energy it is the same
estimator as MBAR, and with one source it is single-histogram reweighting.

A sample's weight is exp(-beta x energy), where beta falls as the parameter that is varied rises. For the
temperature those are the usual ones. For the crystal field they are -D / T and minus the occupied sites.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root

from latticebench.data.blocks import Block
from latticebench.statistics import weights
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.shared.independence import assess

SAMPLES_IN_COMMON = 10
VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Source:
    model: Any
    value: float
    """Of the parameter that is varied."""
    energies: Floats
    series: Any
    """Whatever its kind of `Histograms` takes its moments from."""
    tau: float
    blocks: int
    distant: float
    """The factor of `tau` that comes from rows too far apart for the jackknife's blocks to see."""

    def extreme(self, sign: int) -> float:
        """The most of sign x energy that several independent samples reach."""
        rank = math.ceil(2 * self.tau * SAMPLES_IN_COMMON)
        return np.partition(sign * self.energies, -rank)[-rank] if rank <= len(self.energies) else -math.inf


def correlation(block: Block, series: list[NDArray[Any]]) -> tuple[float, int, float]:
    """The last three fields of a `Source`."""
    split = block.split
    if all(
        part.counts or part.series for part in block.parts
    ):  # Our own rows are in order, and never copies.
        tau, distant = split.slowest(map(split.table, series)).tau, 1.0
    else:
        found = assess(block, series)
        tau, distant = found.tau, found.distant
    return tau * distant, weights.independent_blocks(split, tau), distant


def overlapping_runs(sources: list[Source]) -> list[list[Source]]:
    """Sources from cold to hot, cut wherever two neighbours share too few energies to be joined."""
    runs = [[sources[0]]]
    for cold, hot in pairwise(sources):
        if cold.extreme(1) < -hot.extreme(-1):
            runs.append([])
        runs[-1].append(hot)
    return runs


class Reweighted(NamedTuple):
    """`estimates` are [1 + block, target]: from all the data, and then without each block."""

    estimates: dict[str, Floats]
    errors: dict[str, Floats]
    ess: Floats
    trusted: NDArray[np.bool_]


def normalise(exponents: Floats) -> tuple[Floats, Floats]:
    """Weights that sum to 1 along the first axis, and the logarithm of the sum that they had."""
    shares = np.exp(exponents - (top := exponents.max(axis=0)))
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


class Histograms(ABC):
    """Sources that overlap, joined into one estimate of the density of states."""

    axis = "temperature"
    """The parameter that is varied."""
    energies: Floats
    """Of each level, counted from `offset`."""
    offset: float

    @abstractmethod
    def _place(self, sources: list[Source]) -> NDArray[np.int64]:
        """Set the levels, with one unseen beyond each end, and give each sample's place among them."""

    @abstractmethod
    def _moments(self, source: Source) -> Sequence[Floats]:
        """What to sum over the samples of each level. The first is ones."""

    def _terms(self, sums: Floats) -> Floats:
        """What to weight and sum over the levels, from those sums."""
        return sums

    @abstractmethod
    def _observables(self, sums: Floats, targets: Floats) -> dict[str, Floats]:
        """From the weighted sums[term, 1 + block, target]."""

    @abstractmethod
    def _least_errors(self, sums: Floats, targets: Floats, heaviest: Floats) -> dict[str, Floats]:
        """Where almost nothing fluctuates, one excitation more or less is the error."""

    def beta(self, values: Floats) -> Floats:
        return 1 / values

    def __init__(self, sources: list[Source]) -> None:
        self.model, self.first = sources[0].model, sources[0].value
        self.blocks = min(source.blocks for source in sources)
        self.inflation = 2 * max(source.tau for source in sources)
        self.widening = math.sqrt(max(source.distant for source in sources))
        self.betas = self.beta(np.array([source.value for source in sources]))
        level_of, levels = self._place(sources), len(self.energies)

        sums: Any = None  # Of each moment, for each block and level.
        sizes = np.zeros((self.blocks, len(sources)))
        self.inflated, first = np.zeros(levels), 0
        for k, source in enumerate(sources):
            level = level_of[first : (first := first + len(source.energies))]
            block, moments = weights.block_numbers(len(level), self.blocks), self._moments(source)
            sums, cell = sums if k else np.zeros((len(moments), self.blocks * levels)), block * levels + level
            for total, values in zip(sums, moments, strict=True):
                np.add.at(total, cell, values)
            sizes[:, k] = np.bincount(block, minlength=self.blocks)
            self.inflated += 2 * source.tau * np.bincount(level, minlength=levels)
        self.sums = weights.leave_one_out(sums.reshape(-1, self.blocks, levels).swapaxes(0, 1))
        self._solve(
            weights.leave_one_out(sizes), np.array([s.energies.mean() for s in sources]) - self.offset
        )

    def _solve(self, sizes: Floats, mean_energies: Floats) -> None:
        """Find the sources' free energies f, with which each accounts for its own number of samples."""
        counts, exponents = self.sums[:, 0], np.log(sizes[0])[:, None] - np.outer(self.betas, self.energies)

        def equations(free: Floats) -> tuple[Floats, Floats]:
            shares, _ = normalise(exponents + np.append(0, free)[:, None])
            claimed = shares @ counts[0]
            return (claimed - sizes[0])[1:], (np.diag(claimed) - shares * counts[0] @ shares.T)[1:, 1:]

        free: Any = np.cumsum(
            np.diff(self.betas) * (mean_energies[1:] + mean_energies[:-1]) / 2
        )  # df = E d(beta)
        free = root(equations, free, jac=True, tol=1e-13).x if len(free) else free
        imbalance, jacobian = equations(free)
        self.converged = bool((np.abs(imbalance) <= 1e-6 * sizes[0, 1:]).all())
        shares, self.log_mixture = normalise(exponents + np.append(0, free)[:, None])

        # Leaving a block out changes f so little that one Newton step finds the new one.
        kept = sizes / sizes[0]
        with np.errstate(divide="ignore", invalid="ignore"):  # A lone block leaves nothing.
            imbalances = np.nan_to_num(kept * (counts / (kept @ shares) @ shares.T) - sizes)[:, 1:]
            steps = np.linalg.lstsq(jacobian, imbalances.T)[0].T / kept.mean(axis=1, keepdims=True)
            mixture = kept * np.exp(-np.pad(steps, [(0, 0), (1, 0)])) @ shares
            self.corrections = np.where(mixture > 0, 1 / mixture, np.nan)

    def at(self, targets: Floats) -> Reweighted:
        betas = np.append(self.beta(targets), self.betas[0])
        terms = self._terms((self.sums * self.corrections[:, None]).swapaxes(0, 1))
        pieces = []
        for some in np.array_split(betas, 1 + len(betas) * len(self.energies) // VALUES_AT_ONCE):
            exponents = -np.outer(self.energies, some) - self.log_mixture[:, None]
            top = exponents[self.sums[0, 0] > 0].max(axis=0)
            share = np.exp(np.minimum(exponents - top, 300))  # Only an unseen level can be above the top.
            pieces.append((terms @ share, top, self.inflated @ share**2, share.max(axis=0)))
        sums, top, squares, heaviest = (np.concatenate(piece, axis=-1) for piece in zip(*pieces, strict=True))
        ess, heaviest = (sums[0, 0] ** 2 / squares)[:-1], (self.inflation * heaviest / sums[0, 0])[:-1]

        with np.errstate(divide="ignore", invalid="ignore"):
            estimates = self._observables(sums[..., :-1], targets)
            free = betas * self.offset - top - np.log(sums[0])
            estimates["free_energy_difference"] = free[:, :-1] - free[:, -1:]
            errors = {
                name: self.widening * weights.jackknife_error(values) for name, values in estimates.items()
            }
            for name, least in self._least_errors(sums[:, 0, :-1], targets, heaviest).items():
                errors[name] = np.maximum(errors[name], least)
        return Reweighted(
            estimates, errors, ess, weights.trusted(ess, heaviest, self.blocks) & self.converged
        )
