"""Multi-histogram reweighting, on the levels of one size.

Ferrenberg and Swendsen, Phys. Rev. Lett. 63, 1195 (1989). With one level for each energy it is the same
estimator as MBAR, and with one source it is single-histogram reweighting.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root

from latticebench.sampling.observables import NAMES, Moments
from latticebench.sampling.rare_events import excitation_errors, rival_phase_errors
from latticebench.statistics import weights
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.reweight.energy_levels import place_samples, unseen_levels
from latticebench_tasks.reweight.sources import Source, slope_of

VALUES_AT_ONCE = 2**22


class Reweighted(NamedTuple):
    """The observables at some targets."""

    estimates: dict[str, Floats]
    """Each is [1 + block, target]: from all the data, and then without each block."""
    errors: dict[str, Floats]
    ess: Floats
    trusted: NDArray[np.bool_]


def normalise(exponents: Floats) -> tuple[Floats, Floats]:
    """Return weights that sum to 1 along the first axis, and the logarithm of the sum that they had."""
    top = exponents.max(axis=0)
    shares = np.exp(exponents - top)
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


class Histograms:
    """Sources that overlap, joined into one estimate of the density of states."""

    def __init__(self, sources: list[Source]) -> None:
        middle = sources[len(sources) // 2]
        self.model, self.axis = middle.model, middle.axis
        self.first = sources[0].value
        """The value of the parameter from which free energies are counted."""
        self.blocks = min(source.blocks for source in sources)
        self.inflation = 2 * max(source.tau for source in sources)
        self.widening = math.sqrt(max(source.distant for source in sources))
        self.betas = self.beta(np.array([source.value for source in sources]))

        # Everything is counted from the middle source's values, so that a large lattice loses no digits.
        self.offset = float(np.median(middle.conjugates))
        self.energy_origin = middle.series["energy"].mean()
        slope = slope_of(self.model, self.axis, middle.series)
        self.slope_origin = 0.0 if slope is None else slope.mean()

        places, count = place_samples(sources)
        totals, counts = np.zeros((2, count))
        for source, level in zip(sources, places, strict=True):
            totals += np.bincount(level, source.conjugates - self.offset, count)
            counts += np.bincount(level, minlength=count)
        self.levels = np.append(totals / counts, np.subtract(unseen_levels(sources), self.offset))
        sizes, self.sums, self.inflated_counts = self._tally(sources, places)
        mean_conjugates = np.array([source.conjugates.mean() for source in sources]) - self.offset
        self.converged, self.log_mixture, self.corrections = self._solve(sizes, mean_conjugates)

    def beta(self, values: Floats) -> Floats:
        return 1 / values if self.axis == "temperature" else -values / self.model.temperature

    def _terms(self, source: Source) -> list[Floats]:
        """Return what is summed over the samples of each level. `_moments` reads the sums in this order."""
        absolute = np.abs(source.series["magnetization"])
        squares = absolute * absolute
        magnetic = [np.ones(len(absolute)), absolute, squares, squares * squares]
        energy = source.series["energy"] - self.energy_origin
        slope = slope_of(self.model, self.axis, source.series)
        if slope is None:
            return [*magnetic, energy, energy * energy]
        energy += (getattr(self.model, self.axis) - source.value) * slope  # As at the middle source.
        slope -= self.slope_origin
        return [*magnetic, energy, energy * energy, slope, energy * slope, slope * slope]

    def _moments(self, sums: Floats, targets: Floats) -> Moments:
        """Turn the weighted sums[term, ..., target] into moments."""
        absolute, second, fourth, energy, energy_squared, *of_slope = sums[1:] / sums[0]
        temperature: Any = targets
        origin = self.energy_origin
        if of_slope:
            slope, product, slope_squared = of_slope
            temperature, step = self.model.temperature, targets - getattr(self.model, self.axis)
            energy_squared = energy_squared + step * (2 * product + step * slope_squared)
            energy = energy + step * slope
            origin = origin + step * self.slope_origin
        variance = np.maximum(energy_squared - energy**2, 0)
        return Moments(self.model.sites, temperature, origin + energy, variance, absolute, second, fourth)

    def _tally(self, sources: list[Source], places: list[NDArray[np.int64]]) -> tuple[Floats, Floats, Floats]:
        """Return samples[1 + block, source], sums[1 + block, term, level], and each level's count x 2 tau."""
        levels = len(self.levels)
        sizes = np.zeros((self.blocks, len(sources)))
        sums = np.zeros((len(self._terms(sources[0])), self.blocks * levels))
        inflated = np.zeros(levels)
        for number, (source, level) in enumerate(zip(sources, places, strict=True)):
            block = weights.block_numbers(len(level), self.blocks)
            cell = block * levels + level
            for total, values in zip(sums, self._terms(source), strict=True):
                np.add.at(total, cell, values)
            sizes[:, number] = np.bincount(block, minlength=self.blocks)
            inflated += 2 * source.tau * np.bincount(level, minlength=levels)
        by_block = sums.reshape(-1, self.blocks, levels).swapaxes(0, 1)
        return weights.leave_one_out(sizes), weights.leave_one_out(by_block), inflated

    def _solve(self, sizes: Floats, mean_conjugates: Floats) -> tuple[bool, Floats, Floats]:
        """Find the sources' free energies f, with which each accounts for its own number of samples.

        Returns whether that converged, the logarithm of the sources' mixture at each level, and the factors
        by which leaving out each block changes the weight of each level.
        """
        counts = self.sums[:, 0]
        exponents = np.log(sizes[0])[:, None] - np.outer(self.betas, self.levels)

        def equations(free: Floats) -> tuple[Floats, Floats]:
            shares, _ = normalise(exponents + np.append(0, free)[:, None])
            claimed = shares @ counts[0]
            return (claimed - sizes[0])[1:], (np.diag(claimed) - shares * counts[0] @ shares.T)[1:, 1:]

        # The first guess integrates df = <conjugate> d(beta).
        free: Any = np.cumsum(np.diff(self.betas) * (mean_conjugates[1:] + mean_conjugates[:-1]) / 2)
        if len(free):
            free = root(equations, free, jac=True, tol=1e-13).x
        imbalance, jacobian = equations(free)
        converged = bool((np.abs(imbalance) <= 1e-6 * sizes[0, 1:]).all())
        shares, log_mixture = normalise(exponents + np.append(0, free)[:, None])
        # Leaving a block out changes f so little that one Newton step finds the new one.
        kept = sizes / sizes[0]
        with np.errstate(divide="ignore", invalid="ignore"):  # A lone block leaves nothing.
            imbalances = np.nan_to_num(kept * (counts / (kept @ shares) @ shares.T) - sizes)[:, 1:]
            steps = np.linalg.lstsq(jacobian, imbalances.T)[0].T / kept.mean(axis=1, keepdims=True)
            mixture = kept * np.exp(-np.pad(steps, [(0, 0), (1, 0)])) @ shares
            return converged, log_mixture, np.where(mixture > 0, 1 / mixture, np.nan)

    def _least_errors(self, moments: Moments, targets: Floats, heaviest: Floats) -> dict[str, Floats]:
        """Where almost nothing fluctuates, one sample of a kind that was missed is the error."""
        least = excitation_errors(self.model, moments, 1 / heaviest)
        if self.model.site.discrete and self.model.rival_starts > 1:
            columns = np.broadcast_arrays(*moments)
            for n in np.flatnonzero(heaviest <= weights.HEAVIEST_SAMPLE):
                model = self.model.replace(**{self.axis: float(targets[n])})
                rival = rival_phase_errors(
                    model, Moments(*(column[n] for column in columns)), 1 / heaviest[n]
                )
                for name in NAMES:
                    least[name][n] = max(least[name][n], rival[name])
        return least

    def at(self, targets: Floats) -> Reweighted:
        betas = np.append(self.beta(targets), self.betas[0])  # The last is the origin of the free energy.
        terms = (self.sums * self.corrections[:, None]).swapaxes(0, 1)
        pieces = []
        for some in np.array_split(betas, 1 + len(betas) * len(self.levels) // VALUES_AT_ONCE):
            exponents = -np.outer(self.levels, some) - self.log_mixture[:, None]
            top = exponents[self.sums[0, 0] > 0].max(axis=0)
            share = np.exp(np.minimum(exponents - top, 300))  # Only an unseen level can be above the top.
            pieces.append((terms @ share, top, self.inflated_counts @ share**2, share.max(axis=0)))
        sums, top, squares, largest = (np.concatenate(piece, axis=-1) for piece in zip(*pieces, strict=True))
        total = sums[0, 0]
        ess = (total**2 / squares)[:-1]
        heaviest = (self.inflation * largest / total)[:-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            moments = self._moments(sums[..., :-1], targets)
            free = betas * self.offset - top - np.log(sums[0])
            estimates = moments.observables() | {
                "log_square": np.log(moments.second),
                "free_energy_difference": free[:, :-1] - free[:, -1:],
            }
            errors = {name: self.widening * weights.jackknife_error(x) for name, x in estimates.items()}
            least = self._least_errors(self._moments(sums[:, 0, :-1], targets), targets, heaviest)
        errors |= {name: np.maximum(errors[name], least[name]) for name in NAMES}
        trusted = weights.trusted(ess, heaviest, self.blocks) & self.converged
        return Reweighted(estimates, errors, ess, trusted)
