"""Differences of ln Z between actions too far apart for one reweighting."""

import math
from collections.abc import Callable
from dataclasses import replace

from latticebench.phi4.action import Action
from latticebench.phi4.sampling import FieldSampling
from latticebench.statistics.metric import Metric
from latticebench.statistics.weights import Weights

SAMPLES = 4000  # At each station of the path.
STRIDE = 0.4  # The standard deviation of the log-weights in one step of the path.
MOST_STEPS = 1000
AGREEMENT = 5  # Errors.


def agree(first: Metric, second: Metric) -> bool:
    return abs(first.value - second.value) <= AGREEMENT * math.hypot(first.error, second.error) + 1e-9


def log_ratio(sampling: FieldSampling, start: Action, end: Action) -> Metric | None:
    """ln Z(end) - ln Z(start), by short reweightings along the line between. None if that fails.

    Weights cannot see a mode that their samples never visit, so each step is also taken backwards, from
    samples of its far end. It is halved until the two agree.
    """

    sampling = replace(sampling, samples=SAMPLES)

    def station(share: float) -> tuple[Callable[[float], Metric | None], float]:
        """The change of ln Z over a step from here, if it can be trusted, and the step to try first."""
        sample = sampling.run(start.towards(end, share), lambda phi: [end(phi) - start(phi)], label="path")
        (difference,) = sample.rows(sample.extra)

        def change(stride: float) -> Metric | None:
            weights = Weights(-stride * difference, sample.split, sample.memory.tau)
            return weights.metric(weights.log_mean()) if weights.trusted else None

        return change, sample.schedule.settled * min(1 - share, STRIDE / (float(difference.std()) + 1e-300))

    share, total, variance = 0.0, 0.0, 0.0
    here, stride = station(share)
    for _ in range(MOST_STEPS):
        if stride < 1e-12:
            break
        if forward := here(stride):
            there, next_stride = station(min(share + stride, 1))
            if (backward := there(-stride)) and agree(forward, backward._replace(value=-backward.value)):
                total, variance, share = total + forward.value, variance + forward.error**2, share + stride
                if share >= 1 - 1e-12:
                    return Metric(total, math.sqrt(variance))
                here, stride = there, next_stride
                continue
        stride /= 2
    return None
