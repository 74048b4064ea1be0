"""The tests of one block as plain equilibrium samples."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from latticebench.checks import Check, Status
from latticebench.data.blocks import Block
from latticebench.ising import kaufman
from latticebench.ising.exact import Exact, exact_values, solve
from latticebench.ising.model import Ising
from latticebench.ising.observables import NAMES, estimate
from latticebench.statistics.autocorrelation import Floats, Mean, Split
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.significance import likelihood_ratio
from latticebench_tasks.audit import conditionals
from latticebench_tasks.shared import independence
from latticebench_tasks.shared.independence import Independence

LEAST_ESS = 50
CHECKS = 9  # Five observables, two of the conditionals, drift and extremes.
SEGMENTS = {"first tenth": (0, 0.1), "first half": (0, 0.5), "last tenth": (0.9, 1)}


def fitted_temperature(model: Ising, energy: Metric) -> Metric:
    """The maximum-likelihood temperature: that at which the exact energy is the data's."""

    def excess(log_temperature: float) -> float:
        return exact_values(replace(model, temperature=math.exp(log_temperature)))["energy"] - energy.value

    if model.coupling:
        low, high = (math.log(abs(model.coupling) * factor) for factor in (0.3, 1e4))
        if kaufman.solvable(replace(model, temperature=math.exp(low))) and excess(low) < 0 < excess(high):
            fitted = replace(model, temperature=math.exp(brentq(excess, low, high, xtol=1e-9)))
            return Metric(fitted.temperature, energy.error / exact_values(fitted)["specific_heat"])
    return Metric(math.nan, math.nan)


class Examination:
    """One block's measurements, from which come its row of the table and its checks."""

    def __init__(self, block: Block) -> None:
        self.model, self.split, (self.unlike, self.up) = block.model, block.split, block.counts()
        self.exact, self.neighbourhoods = solve(self.model), conditionals.count_neighbourhoods(block)
        self.series = [self.unlike, np.abs(2 * self.up - self.model.sites)]
        self.whole = independence.assess(block, self.series)
        self.ess = block.samples / self.whole.inflation
        found = estimate(self.model, self.split, self.split.table(self.unlike), self.split.table(self.up))
        self.values = {
            name: Metric(value, error * math.sqrt(self.whole.distant))
            for name, (value, error) in found.values.items()
        }

        self.fitted = fitted_temperature(self.model, self.values["energy"])

    def row(self) -> dict[str, Any]:
        model, exact = self.model, exact_values(self.model)
        row = {"size": model.rows, "temperature": model.temperature, "coupling": model.coupling}
        row |= {"samples": self.split.samples, "distinct": self.whole.distinct, "ess": self.ess}
        row["fitted_temperature"], row["fitted_temperature_err"] = self.fitted
        for name in NAMES:
            row[name], row[f"{name}_err"], row[f"{name}_exact"] = (
                *self.values[name],
                exact.get(name, math.nan),
            )
        return row | {"positive_fraction": float((1 + np.sign(2 * self.up - model.sites)).mean() / 2)}

    def checks(self, alarm: float) -> list[Check]:
        """Correct samples fail any of them with a chance below `alarm`."""
        enough = self.ess >= LEAST_ESS
        detail = f"the {self.split.samples} rows are worth {self.ess:.0f} independent samples"
        checks = [
            Check(f"effective samples, {self.model}", Status.PASS if enough else Status.INCONCLUSIVE, detail)
        ]
        for name, p_value, detail in self._tests():
            status = (
                Status.FAIL if p_value < alarm / CHECKS else Status.PASS if enough else Status.INCONCLUSIVE
            )
            checks.append(Check(f"{name}, {self.model}", status, detail, p_value))
        if self.exact is None:
            checks.append(
                Check(f"energy, {self.model}", Status.UNSUPPORTED, "Kaufman's solution is out of reach")
            )
        return checks

    def _usable(self, memory: Independence, samples: int) -> tuple[float, float]:
        """Inflation and freedom. If too few rows leave them unknown, all the rows count as one."""
        known = samples / memory.inflation >= LEAST_ESS / 2 and memory.freedom >= 1
        return (memory.inflation, memory.freedom) if known else (samples, math.inf)

    def _tests(self) -> Iterator[tuple[str, float, str]]:
        samples = self.split.samples
        inflation, freedom = self._usable(self.whole, samples)
        # A single spin can remember twice as long as a bond.
        local = self.model, self.neighbourhoods, 2 * inflation - 1, freedom
        yield "local conditionals", *conditionals.worst_neighbourhood(*local)
        yield "no field", *conditionals.net_field(*local)
        if (exact := self.exact) is None:
            return
        for name, term in exact.expansion.terms(self.unlike, self.up if len(exact.terms) > 2 else None):
            own = self.split.mean(self.split.table(term), self.whole.window).inflation * self.whole.distant
            observed = Mean(float(term.mean()), math.nan, min(max(own, inflation), samples), freedom)
            expected = exact.probabilities @ exact.terms[name]
            detail = f"{with_error(*self.values[name])} against {expected:.8g} from {exact.source}"
            if name not in ("energy", "abs_magnetization"):
                detail += f"; about the exact means, as tested, it is {observed.value:.4g}"
            yield name, likelihood_ratio(exact.terms[name], exact.probabilities, observed, samples), detail
        yield "extreme energies", *self._extremes(exact, energies := self.model.energy(self.unlike))
        if self.split.length >= 20 and math.isfinite(self.fitted.value):
            yield "drift", *self._drift(energies)

    def _extremes(self, exact: Exact, energies: Floats) -> tuple[float, str]:
        """A few stray rows, such as those from before equilibrium. Holds under any correlation."""
        levels, slack = exact.terms["energy"], np.ptp(exact.terms["energy"]) / 50 + 1e-12
        low, high = energies.min(), energies.max()
        tails = (
            exact.probabilities[levels <= low + slack].sum(),
            exact.probabilities[levels >= high - slack].sum(),
        )
        row = energies.argmin() if tails[0] < tails[1] else energies.argmax()
        return min(
            1.0, 2 * len(energies) * float(min(tails))
        ), f"sample {row + 1} has energy {energies[row]:.6g}"

    def _drift(self, energies: Floats) -> tuple[float, str]:
        """Stretches of the chains, against the exact energies at the temperature that fits the whole."""
        exact = solve(replace(self.model, temperature=self.fitted.value))
        assert exact is not None
        length = self.split.samples // self.split.chains

        def stretch(values: NDArray[Any], start: float, stop: float) -> NDArray[Any]:
            return self.split.table(values)[:, int(start * length) : int(stop * length)]

        # Drift would inflate the autocorrelation of the whole, and so hide itself.
        late = [stretch(values, 0.5, 1).ravel() for values in self.series]
        memory = independence.serial(Split(len(late[0]), self.split.chains), late)
        # Doubled, as half the rows may have missed a rare slow change.
        inflation, freedom = self._usable(
            replace(memory, inflation=2 * memory.inflation * self.whole.distant), len(late[0])
        )
        found = []
        for name, bounds in SEGMENTS.items():
            part = stretch(energies, *bounds)
            observed = Mean(float(part.mean()), math.nan, min(inflation, part.size), freedom)
            p_value = likelihood_ratio(exact.terms["energy"], exact.probabilities, observed, part.size)
            found.append(
                (
                    min(1.0, len(SEGMENTS) * p_value),
                    f"the {name} has energy {part.mean():.6g}, and all {energies.mean():.6g}",
                )
            )
        return min(found)
