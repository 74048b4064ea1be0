"""Differences of ln Z between actions too far apart for one reweighting."""

import math

import numpy as np

from latticebench.experiment import Metric
from latticebench.phi4.action import Action
from latticebench.phi4.sampling import FieldSampling
from latticebench.statistics.weights import Weights

STRIDE = 0.4  # The standard deviation of the log-weights in one step of the path.
HALVINGS = 6
MOST_STEPS = 2000


def log_ratio(sampling: FieldSampling, start: Action, end: Action) -> Metric | None:
    """ln Z(end) - ln Z(start), by short trusted reweightings along the line between. None if one fails."""
    share, total, variance = 0.0, 0.0, 0.0
    for _ in range(MOST_STEPS):
        sample = sampling.run(
            start.towards(end, share), lambda fields: [end(fields) - start(fields)], label="path"
        )
        (difference,) = sample.rows(sample.extra)
        stride = min(1 - share, STRIDE / (difference.std() + 1e-300))
        for shorter in stride / 2 ** np.arange(HALVINGS):  # A long tail needs a shorter stride.
            stride, weights = shorter, Weights(-shorter * difference, sample.split, sample.memory.tau)
            if weights.trusted:
                break
        if not (weights.trusted and sample.schedule.settled):
            return None
        value, error = weights.metric(weights.log_mean())
        total, variance, share = total + value, variance + error**2, share + stride
        if share >= 1 - 1e-15:
            return Metric(total, math.sqrt(variance))
    return None
