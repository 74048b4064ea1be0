"""Timing two rates in turn, and reporting their ratio to table.py."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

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


class Row(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float
    ratio: float
    target: float


def report(row: Row) -> None:
    print(json.dumps(row), flush=True)


def compare_rates(work: str, peer: str, target: float, ours: Rate, *rivals: Rate) -> None:
    own, other = medians(ours, *rivals)
    report(Row(work, own, peer, other, own / other, target))


def compare_times(
    work: str, peer: str, target: float, ours: Callable[[], Any], *rivals: Callable[[], Any]
) -> None:
    own, other = medians(*(partial(lambda call, _: 1 / timed(call)[1], call) for call in (ours, *rivals)))
    report(Row(f"{work}: seconds", 1 / own, peer, 1 / other, own / other, target))


def named(package: str, how: str = "") -> str:
    return f"{package} {version(package)} {how}".strip()
