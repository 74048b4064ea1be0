"""Differences of ln Z between phi^4 actions that are too far apart for one reweighting."""

import math
from dataclasses import replace

from latticebench.phi4.action import Action
from latticebench.sampling.chains import Settings
from latticebench.statistics.metric import Metric
from latticebench.statistics.weights import Weights
from latticebench_tasks.shared.phi4_sampling import sample_action

SAMPLES = 4000  # At each station of the path.
STRIDE = 0.4  # The standard deviation of the log-weights in one step of the path.
SHORTEST_STRIDE = 1e-12
MOST_STEPS = 1000
AGREEMENT = 5  # Errors.


def agree(first: Metric, second: Metric) -> bool:
    return abs(first.value - second.value) <= AGREEMENT * math.hypot(first.error, second.error) + 1e-9


class Station:
    """Samples of the action that lies a `share` of the way from `start` to `end`."""

    def __init__(self, settings: Settings, start: Action, end: Action, share: float) -> None:
        self.share = share
        self.sample = sample_action(
            start.towards(end, share), settings, lambda phi: {"slope": end(phi) - start(phi)}, label="path"
        )
        self.slopes = self.sample.rows(self.sample.extra["slope"])

    @property
    def first_stride(self) -> float:
        """The step to try first from here. It is zero if these samples are of no use."""
        if not self.sample.schedule.settled:
            return 0.0
        return min(1 - self.share, STRIDE / (float(self.slopes.std()) + 1e-300))

    def change(self, stride: float) -> Metric | None:
        """Return the change of ln Z over a step from here, if it can be trusted."""
        weights = Weights(-stride * self.slopes, self.sample.split, self.sample.memory.tau)
        return weights.metric(weights.log_mean()) if weights.trusted else None


def log_ratio(settings: Settings, start: Action, end: Action) -> Metric | None:
    """Find ln Z(end) - ln Z(start) by short reweightings along the line between, or None if that fails.

    Weights cannot see a mode that their samples never visit, so each step is also taken backwards, from
    samples of its far end. It is halved until the two agree.
    """
    settings = replace(settings, samples=SAMPLES)
    here = Station(settings, start, end, 0.0)
    stride = here.first_stride
    total = variance = 0.0
    for _ in range(MOST_STEPS):
        if stride < SHORTEST_STRIDE:
            break
        forward = here.change(stride)
        there = Station(settings, start, end, min(here.share + stride, 1)) if forward else None
        backward = there.change(-stride) if there else None
        if not (forward and there and backward and agree(forward, Metric(-backward.value, backward.error))):
            stride /= 2
            continue
        total += forward.value
        variance += forward.error**2
        if there.share >= 1 - SHORTEST_STRIDE:
            return Metric(total, math.sqrt(variance))
        here, stride = there, there.first_stride
    return None
