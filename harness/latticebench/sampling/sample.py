"""The samples of one point, and what can be estimated from them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling.model import LatticeModel, Series
from latticebench.sampling.observables import NAMES, Moments
from latticebench.sampling.rare_events import excitation_errors, rival_phase_errors
from latticebench.statistics.autocorrelation import Floats, Mean, Memory, Split
from latticebench.statistics.metric import Metric
from latticebench.statistics.pilot import Schedule
from latticebench.statistics.significance import student


@dataclass(frozen=True)
class Sample:
    """The measurements of one point's chains. Every array is indexed [chain, record]."""

    model: LatticeModel
    split: Split
    """How the samples that were asked for are shared among the first chains."""
    series: Series
    """What `model.measure` gave. Further chains may have run, so that every start was tried."""
    schedule: Schedule = field(default_factory=lambda: Schedule(burn_in=0, thin=1))
    method: dict[str, Any] = field(default_factory=dict)
    """The algorithm that made the samples, and anything else that tables report about it."""
    extra: Series = field(default_factory=dict)
    """What the caller's own measure gave, perhaps for the first records alone."""
    configurations: NDArray[Any] | None = None
    """The stored rows, if the caller asked to keep them in memory."""

    @cached_property
    def recorded(self) -> Split:
        """The records of all the chains that ran."""
        energy = self.series["energy"]
        return self.split if len(energy) == self.split.chains else Split(energy.size, len(energy))

    @cached_property
    def watched(self) -> Series:
        return self.model.watched(self.series)

    def rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the values of the samples that were asked for, chain by chain."""
        return self.split.rows(values[: self.split.chains])

    def mean(self, values: Floats) -> Mean:
        """Return the mean of a series over the samples, with an error that uses every chain that ran."""
        recorded = self.recorded
        # Chains with rival starts are many, and no slow change escapes the scatter between them.
        window = recorded.length - 1 if self.model.rival_starts > 1 else self.memory.window
        if values.shape[1] < recorded.length:  # Only the first records were measured.
            return Split(values.size, len(values)).mean(values, min(window, values.shape[1] - 1))
        mean = recorded.mean(values, window)
        if recorded == self.split:
            return mean
        error = mean.error * math.sqrt(recorded.samples / self.split.samples)
        return mean._replace(value=float(self.rows(values).mean()), error=error)

    @cached_property
    def memory(self) -> Memory:
        """The autocorrelation of the slowest watched series."""
        memory = self.recorded.slowest(self.watched.values())
        if self.model.rival_starts > 1:
            # Tempering can hide a long faint tail from the window. The scatter between chains still shows it.
            from_scatter = max(self.mean(values).inflation for values in self.watched.values()) / 2
            if from_scatter > memory.tau * (1 + 6 / math.sqrt(self.recorded.chains)):
                return memory._replace(tau=from_scatter)
        return memory

    @property
    def ess(self) -> float:
        return self.split.samples / (2 * self.memory.tau)

    @cached_property
    def drift(self) -> float:
        """The least p-value of a difference between the chains' first and second halves."""
        if self.recorded.samples < 2 * self.recorded.chains:
            return 1.0
        window = self.memory.window
        return min(student(self.recorded.drift(values, window)) for values in self.watched.values())

    @cached_property
    def disagreement(self) -> tuple[float, str]:
        """The chance of so large a difference between two kinds of start, and the series that shows it."""
        starts = self.model.rival_starts
        if starts == 1:
            return 1.0, ""
        tests = []
        for name, values in self.watched.items():
            means = (values - values[0, 0]).mean(axis=1)
            for one, other in combinations([means[start::starts] for start in range(starts)], 2):
                freedom = len(one) + len(other) - 2
                variance = (len(one) * one.var() + len(other) * other.var()) / freedom
                error = math.sqrt(variance * (1 / len(one) + 1 / len(other)))
                tests.append((student(Mean(one.mean() - other.mean(), error, 1.0, freedom)), name))
        p_value, name = min(tests)
        return min(1.0, p_value * len(tests)), name

    @cached_property
    def estimates(self) -> dict[str, Metric]:
        """Every observable with its error, and the means of the model's extra observables."""
        model, samples = self.model, self.split.samples
        energy, absolute = self.series["energy"], np.abs(self.series["magnetization"])
        moments = Moments.of(model.sites, model.temperature, energy, absolute, self._average)
        excited = excitation_errors(model, moments, samples)
        rival = rival_phase_errors(model, moments, samples)
        estimates = dict.fromkeys(NAMES, Metric(math.nan, math.nan))
        for name, term in moments.terms(energy, absolute):
            mean = self.mean(term)
            error = mean.error or float(excited[name])  # Frozen chains have no scatter at all.
            estimates[name] = Metric(mean.value, max(error, rival[name]))
        for name in model.extra_observables:
            mean = self.mean(self.series[name])
            estimates[name] = Metric(mean.value, mean.error)
        return estimates

    def _average(self, values: Floats) -> float:
        """Average over the samples, in a way that leaves a constant exactly as it is."""
        return float(values[0, 0] + self.rows(values - values[0, 0]).mean())
