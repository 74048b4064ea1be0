"""Multi-histogram reweighting, on the distinct energies of one size.

Ferrenberg and Swendsen, Phys. Rev. Lett. 63, 1195 (1989). With one bin for each energy it is the same
estimator as MBAR, and with one source it is single-histogram reweighting.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root

from latticebench.data.blocks import Block
from latticebench.ising.model import Ising
from latticebench.ising.observables import from_sums, powers, smallest_event
from latticebench.statistics import weights
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.independence import assess

SAMPLES_IN_COMMON = 10
EXCITATION = 4  # The bonds of one spin.
VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Source:
    model: Ising
    unlike: NDArray[np.int64]
    up: NDArray[np.int64]
    tau: float
    blocks: int
    distant: float
    """The factor of `tau` that comes from rows too far apart for the jackknife's blocks to see."""

    @classmethod
    def of(cls, block: Block) -> Self:
        model, split, (unlike, up) = block.model, block.split, block.counts()
        series = [unlike, np.abs(2 * up - model.sites)]
        if all(part.counts for part in block.parts):  # Our own rows are in order, and never copies.
            tau, distant = split.slowest(map(split.table, series)).tau, 1.0
        else:
            found = assess(block, series)
            tau, distant = found.tau, found.distant
        return cls(model, unlike, up, tau * distant, weights.independent_blocks(split, tau), distant)

    def extreme(self, sign: int) -> float:
        """The most of sign x energy that several independent samples reach."""
        rank = math.ceil(2 * self.tau * SAMPLES_IN_COMMON)
        energies = self.unlike * (sign * self.model.coupling)
        return np.partition(energies, -rank)[-rank] if rank <= len(energies) else -math.inf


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


class Histograms:
    """Sources that overlap, joined into one estimate of the density of states."""

    def __init__(self, sources: list[Source]) -> None:
        self.model = model = sources[0].model
        self.blocks = min(source.blocks for source in sources)
        self.inflation = 2 * max(source.tau for source in sources)
        self.widening = math.sqrt(max(source.distant for source in sources))
        self.betas = np.array([1 / source.model.temperature for source in sources])
        levels, level_of = self._levels(sources)
        self.origin = float(levels[len(levels) // 2])
        self.unlike = levels - self.origin
        self.energies = 2 * model.coupling * self.unlike

        # For each block and level: the samples, and their sums of |m|, m^2 and m^4.
        sums, sizes = np.zeros((4, self.blocks * len(levels))), np.zeros((self.blocks, len(sources)))
        self.inflated, first = np.zeros(len(levels)), 0
        for k, source in enumerate(sources):
            level = level_of[first : (first := first + len(source.up))]
            block = weights.block_numbers(len(level), self.blocks)
            cell, (ones, _, _, *magnetic) = (
                block * len(levels) + level,
                powers(model, source.unlike, source.up),
            )
            for total, values in zip(sums, [ones, *magnetic], strict=True):
                np.add.at(total, cell, values)
            sizes[:, k] = np.bincount(block, minlength=self.blocks)
            self.inflated += 2 * source.tau * np.bincount(level, minlength=len(levels))
        self.sums = weights.leave_one_out(sums.reshape(4, self.blocks, -1).swapaxes(0, 1))
        means = np.array([2 * model.coupling * (source.unlike.mean() - self.origin) for source in sources])
        self._solve(weights.leave_one_out(sizes), means)

    def _levels(self, sources: list[Source]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The values of U seen, with one unseen beyond each end, and each sample's place among them."""
        highest = 2 * self.model.sites - 2 * self.model.rows * (self.model.rows % 2)
        unlike, ends = np.concatenate([source.unlike for source in sources]), (sources[0], sources[-1])
        low = max(min(unlike.min() - EXCITATION, *(-int(weights.unseen(-end.unlike)) for end in ends)), 0)
        high = min(
            max(unlike.max() + EXCITATION, *(int(weights.unseen(end.unlike)) for end in ends)), highest
        )
        if high - low > 8 * len(unlike):
            levels = np.union1d(unlike, [low, high])
            return levels, np.searchsorted(levels, unlike)
        seen = np.zeros(high - low + 1, bool)
        seen[shifted := unlike - low] = seen[[0, -1]] = True
        return low + np.flatnonzero(seen), (np.cumsum(seen) - 1)[shifted]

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

    def at(self, temperatures: Floats) -> Reweighted:
        model, betas = self.model, np.append(1 / temperatures, self.betas[0])
        count, *magnetic = (self.sums * self.corrections[:, None]).swapaxes(0, 1)
        terms = np.array([count, count * self.unlike, count * self.unlike**2, *magnetic])
        pieces = []
        for some in np.array_split(betas, 1 + len(betas) * len(self.energies) // VALUES_AT_ONCE):
            exponents = -np.outer(self.energies, some) - self.log_mixture[:, None]
            top = exponents[self.sums[0, 0] > 0].max(axis=0)
            share = np.exp(np.minimum(exponents - top, 300))  # Only an unseen level can be above the top.
            pieces.append((terms @ share, top, self.inflated @ share**2, share.max(axis=0)))
        sums, top, squares, heaviest = (np.concatenate(piece, axis=-1) for piece in zip(*pieces, strict=True))
        ess, heaviest = (sums[0, 0] ** 2 / squares)[:-1], (self.inflation * heaviest / sums[0, 0])[:-1]

        estimates = from_sums(model, sums[..., :-1], self.origin, temperatures)
        with np.errstate(divide="ignore", invalid="ignore"):
            free = betas * 2 * model.coupling * (self.origin - model.sites) - top - np.log(sums[0])
            estimates["free_energy_difference"] = free[:, :-1] - free[:, -1:]
            estimates["log_square"] = np.log(sums[4, :, :-1] / sums[0, :, :-1])
            errors = {
                name: self.widening * weights.jackknife_error(values) for name, values in estimates.items()
            }
        # Where almost nothing fluctuates, one excitation more or less is the error.
        at_targets = replace(model, temperature=temperatures)  # type: ignore[arg-type]
        for name in errors.keys() - {"free_energy_difference", "log_square"}:
            errors[name] = np.maximum(errors[name], smallest_event(at_targets, name) * heaviest)
        return Reweighted(
            estimates, errors, ess, weights.trusted(ess, heaviest, self.blocks) & self.converged
        )
