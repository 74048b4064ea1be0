"""Whether a run's chains were in equilibrium, and long enough to tell."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from latticebench.checks import Check, Status
from latticebench.statistics.autocorrelation import Memory, Split
from latticebench.statistics.pilot import Schedule
from latticebench.statistics.significance import student


def check_equilibrium(
    name: str, schedule: Schedule, split: Split, memory: Memory, series: Iterable[NDArray[Any]], alarm: float
) -> Check:
    if not schedule.settled:
        return Check(name, Status.INCONCLUSIVE, "tuning reached its work limit, which --tuning-limit sets")
    if not split.long_enough(memory.tau):
        return Check(
            name, Status.INCONCLUSIVE, f"{split.samples} samples are too few for tau_int = {memory.tau:.3g}"
        )
    if split.samples >= 2 * split.chains:
        p_value = min(student(split.drift(values, memory.window)) for values in series)
        if p_value < alarm:
            return Check(
                name, Status.INCONCLUSIVE, "the chains are still drifting: they need more burn-in", p_value
            )
    return Check(name, Status.PASS)
