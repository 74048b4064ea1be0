"""The audit of Ising spins: the tests of each block as plain equilibrium samples."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq

from latticebench.checks import FALSE_ALARM_RATE, Check, Status, overall
from latticebench.data.blocks import Block
from latticebench.experiment import Context, Outcome
from latticebench.models import kaufman
from latticebench.models.ising import Ising
from latticebench.sampling.observables import NAMES, Levels
from latticebench.sampling.sample import Sample
from latticebench.statistics.autocorrelation import Floats, Mean, Split
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.significance import likelihood_ratio
from latticebench.statistics.weights import Weights
from latticebench_tasks.audit import conditionals
from latticebench_tasks.audit.weighted import weigh
from latticebench_tasks.shared import independence
from latticebench_tasks.shared.independence import Independence

LEAST_ESS = 50
CHECKS = 9  # Five observables, two of the conditionals, drift and extremes.
SEGMENTS = {"first tenth": (0, 0.1), "first half": (0, 0.5), "last tenth": (0.9, 1)}


def fitted_temperature(model: Ising, energy: Metric) -> Metric:
    """Find the maximum-likelihood temperature, which is that at which the exact energy is the data's."""

    def at(log_temperature: float) -> Ising:
        return model.model_construct(
            shape=model.shape, temperature=math.exp(log_temperature), coupling=model.coupling
        )

    def excess(log_temperature: float) -> float:
        return at(log_temperature).exact_values()["energy"] - energy.value

    if model.coupling:
        low, high = (math.log(abs(model.coupling) * factor) for factor in (0.3, 1e4))
        if kaufman.solvable(at(low)) and excess(low) < 0 < excess(high):
            fitted = at(brentq(excess, low, high, xtol=1e-9))
            return Metric(fitted.temperature, energy.error / fitted.exact_values()["specific_heat"])
    return Metric(math.nan, math.nan)


class Examination:
    """One block's measurements, from which come its row of the table and its checks."""

    def __init__(self, block: Block) -> None:
        self.model = cast(Ising, block.model)
        self.split = block.split
        self.series = block.series()
        self.levels = self.model.levels() if kaufman.solvable(self.model) else None
        self.neighbourhoods = conditionals.count_neighbourhoods(block)
        self.independence = independence.assess(block, self.model, self.series)
        self.ess = block.samples / self.independence.inflation
        sample = Sample(
            self.model, self.split, {name: self.split.table(x) for name, x in self.series.items()}
        )
        widening = math.sqrt(self.independence.distant)
        self.values = {
            name: Metric(value, error * widening) for name, (value, error) in sample.estimates.items()
        }
        self.fitted = fitted_temperature(self.model, self.values["energy"])

    def row(self) -> dict[str, Any]:
        exact = self.model.exact_values()
        row = {"size": self.model.rows, **self.model.parameters}
        row |= {"samples": self.split.samples, "distinct": self.independence.distinct, "ess": self.ess}
        row["fitted_temperature"], row["fitted_temperature_err"] = self.fitted
        for name in NAMES:
            row[name], row[f"{name}_err"] = self.values[name]
            row[f"{name}_exact"] = exact.get(name, math.nan)
        return row | {"positive_fraction": float((1 + np.sign(self.series["magnetization"])).mean() / 2)}

    def checks(self, alarm: float) -> list[Check]:
        """Return the block's checks. Correct samples fail any of them with a chance below `alarm`."""
        unless_failed = Status.PASS if self.ess >= LEAST_ESS else Status.INCONCLUSIVE
        detail = f"the {self.split.samples} rows are worth {self.ess:.0f} independent samples"
        checks = [Check(f"effective samples, {self.model}", unless_failed, detail)]
        for name, p_value, detail in self._tests():
            status = Status.FAIL if p_value < alarm / CHECKS else unless_failed
            checks.append(Check(f"{name}, {self.model}", status, detail, p_value))
        if self.levels is None:
            checks.append(
                Check(f"energy, {self.model}", Status.UNSUPPORTED, "Kaufman's solution is out of reach")
            )
        return checks

    def _usable(self, memory: Independence, samples: int) -> tuple[float, float]:
        """Return the inflation and its freedom. If too few rows leave them unknown, all count as one."""
        known = samples / memory.inflation >= LEAST_ESS / 2 and memory.freedom >= 1
        return (memory.inflation, memory.freedom) if known else (samples, math.inf)

    def _tests(self) -> Iterator[tuple[str, float, str]]:
        """Yield the name, p-value and detail of each test."""
        samples, levels, memory = self.split.samples, self.levels, self.independence
        inflation, freedom = self._usable(memory, samples)
        # A single spin can remember twice as long as a bond.
        local = self.model, self.neighbourhoods, 2 * inflation - 1, freedom
        yield "local conditionals", *conditionals.worst_neighbourhood(*local)
        yield "no field", *conditionals.net_field(*local)
        if levels is None:
            return
        for name, term in levels.moments.terms(self.series["energy"], np.abs(self.series["magnetization"])):
            own = self.split.mean(self.split.table(term), memory.window).inflation * memory.distant
            observed = Mean(float(term.mean()), math.nan, min(max(own, inflation), samples), freedom)
            detail = (
                f"{with_error(*self.values[name])} against {levels.values[name]:.8g} from {levels.source}"
            )
            if name not in ("energy", "abs_magnetization"):
                detail += f"; about the exact means, as tested, it is {observed.value:.4g}"
            yield name, likelihood_ratio(levels.terms[name], levels.probabilities, observed, samples), detail
        yield "extreme energies", *self._extremes(levels)
        if self.split.length >= 20 and math.isfinite(self.fitted.value):
            yield "drift", *self._drift()

    def _extremes(self, levels: Levels) -> tuple[float, str]:
        """Test for a few stray rows, such as those from before equilibrium, under any correlation."""
        energies = self.series["energy"]
        slack = np.ptp(levels.energy) / 50 + 1e-12
        below = levels.probabilities[levels.energy <= energies.min() + slack].sum()
        above = levels.probabilities[levels.energy >= energies.max() - slack].sum()
        row = energies.argmin() if below < above else energies.argmax()
        p_value = min(1.0, 2 * len(energies) * float(min(below, above)))
        return p_value, f"sample {row + 1} has energy {energies[row]:.6g}"

    def _drift(self) -> tuple[float, str]:
        """Test stretches of the chains against the exact energies at the temperature that fits the whole."""
        levels = self.model.replace(temperature=self.fitted.value).levels()
        assert levels is not None
        energies = self.series["energy"]
        length = self.split.samples // self.split.chains

        def stretch(values: NDArray[Any], start: float, stop: float) -> NDArray[Any]:
            return self.split.table(values)[:, int(start * length) : int(stop * length)]

        # Drift would inflate the autocorrelation of the whole, and so hide itself.
        late = [stretch(values, 0.5, 1).ravel() for values in self.model.watched(self.series).values()]
        memory = independence.serial(Split(len(late[0]), self.split.chains), late)
        # It is doubled, as half the rows may have missed a rare slow change.
        doubled = replace(memory, inflation=2 * memory.inflation * self.independence.distant)
        inflation, freedom = self._usable(doubled, len(late[0]))
        found = []
        for name, bounds in SEGMENTS.items():
            part = stretch(energies, *bounds)
            observed = Mean(float(part.mean()), math.nan, min(inflation, part.size), freedom)
            p_value = likelihood_ratio(levels.energy, levels.probabilities, observed, part.size)
            detail = f"the {name} has energy {part.mean():.6g}, and all {energies.mean():.6g}"
            found.append((min(1.0, len(SEGMENTS) * p_value), detail))
        return min(found)


def audit_spins(blocks: list[Block], log_q: Floats | None, context: Context) -> Outcome:
    """Audit each block. Given each row's ln q, the checks are those of the weighted samples."""
    alarm = FALSE_ALARM_RATE / len(blocks)
    rows, weighted_rows, local, checks = [], [], [], []
    context.progress.begin("Auditing", len(blocks))
    for block in blocks:
        examined = Examination(block)
        model, memory = examined.model, examined.independence
        own = examined.checks(alarm)
        rows.append(examined.row() | {"status": str(overall(own))})
        local.append(conditionals.by_field(model, examined.neighbourhoods))
        if log_q is not None:
            exponents = -examined.series["energy"] * model.sites / model.temperature - log_q[block.positions]
            weights = Weights(exponents, block.split, memory.tau, memory.distant)
            row, own = weigh(model, examined.levels, examined.series, weights, alarm)
            weighted_rows.append(row)
        checks += own
        context.progress.advance(1)
    tables = {"audit": pd.DataFrame(rows), "conditionals": pd.concat(local, ignore_index=True)}
    if weighted_rows:
        tables["weighted"] = pd.DataFrame(weighted_rows)
    return Outcome(tables, checks)
