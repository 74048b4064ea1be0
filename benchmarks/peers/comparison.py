"""Timing two rates in turn."""

import statistics
import time
from collections.abc import Callable
from typing import Any

REPEATS = 5

Rate = Callable[[int], float]
"""From a seed to work done per unit of time."""


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def medians(first: Rate, *rivals: Rate) -> tuple[float, float]:
    """Of the first, and of the fastest rival."""
    rounds = [[rate(seed) for rate in (first, *rivals)] for seed in range(REPEATS)]
    own, *others = map(statistics.median, zip(*rounds, strict=True))
    return own, max(others)
