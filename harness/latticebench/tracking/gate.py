"""Comparing two checkouts' benchmarks on one machine (docs/benchmarks.md).

Their calls alternate, so that both feel the same noise. A process has a luck of its own, in where its
memory lies, so a benchmark that looks slower is tried again in several fresh pairs of processes.
"""

import math
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from scipy.stats import mannwhitneyu

from latticebench.checks import Status
from latticebench.progress import Progress
from latticebench.tracking.checkouts import Checkout, Runner

REMOVED = "removed.txt"
SCREENING_RUNS = 3
RETRIALS, RETRIAL_RUNS = (5, 10, 20), 4  # More pairs of processes for as long as noise leaves it in doubt.
SIGNIFICANCE = 0.001

Pair = tuple[Runner, Runner]
Samples = tuple[list[float], list[float]]


class Verdict(NamedTuple):
    name: str
    status: Status
    detail: str
    ratio: float = math.nan


class Stopped(Exception):
    """Carries the status and detail of a benchmark that gave no pair of values."""


@contextmanager
def started(base: Checkout, head: Checkout) -> Iterator[Pair]:
    with closing(Runner(base)) as old, closing(Runner(head)) as new:
        yield old, new


def alternate(pair: Pair, name: str, runs: int) -> Samples:
    samples: Samples = [], []
    for run in range(runs):
        answers = {side: pair[side].run(name) for side in ((1, 0), (0, 1))[run % 2]}
        old, new = answers[0], answers[1]
        if new.error:
            raise Stopped(Status.FAIL, f"failed: {new.error}")
        if old.error or math.isnan(old.value):
            raise Stopped(Status.UNSUPPORTED, "failed at the base" if old.error else "skipped at the base")
        if math.isnan(new.value):
            raise Stopped(Status.FAIL, "measured at the base, and now skipped")
        samples[0].append(old.value)
        samples[1].append(new.value)
    return samples


def ratio(samples: Samples) -> float:
    """Noise only ever adds time, so the least values are the steadiest."""
    old, new = map(min, samples)
    return new / old if old else math.inf if new else 1.0


def judge(name: str, pair: Pair, fresh: Callable[[], Any], factor: float) -> Verdict:
    def retrial(runs: int) -> Samples:
        with fresh() as others:
            return alternate(others, name, runs)

    # A process's peak memory never falls, so each reading needs a new one.
    peak = pair[1].benchmarks[name]["type"] == "peakmemory"
    found = ratio(retrial(1) if peak else alternate(pair, name, SCREENING_RUNS))
    if found <= math.sqrt(factor):
        return Verdict(name, Status.PASS, "", found)
    trials: list[Samples] = []
    for most in RETRIALS:
        while len(trials) < most and 2 * sum(ratio(trial) <= factor for trial in trials) <= len(trials):
            trials.append(retrial(RETRIAL_RUNS))
        found = statistics.median(map(ratio, trials))
        if found <= factor:
            return Verdict(name, Status.PASS, "", found)
        old, new = ([value for trial in trials for value in trial[side]] for side in (0, 1))
        if (p := mannwhitneyu(new, old, alternative="greater").pvalue) < SIGNIFICANCE:
            return Verdict(name, Status.FAIL, f"{'larger' if peak else 'slower'} (p = {p:.1g})", found)
    return Verdict(name, Status.INCONCLUSIVE, f"looks worse, but is too noisy to tell (p = {p:.1g})", found)


def removed(head: Checkout) -> list[str]:
    path = head.suite and head.suite / REMOVED
    lines = path.read_text(encoding="utf-8").splitlines() if path and path.exists() else []
    return [pattern for line in lines if (pattern := line.partition("#")[0].strip())]


def compare(
    base: Checkout, head: Checkout, pattern: str, factor: float, progress: Progress
) -> Iterator[Verdict]:
    """A verdict for each benchmark of either side whose name has a match of `pattern`."""
    with ExitStack() as stack:
        old, new = pair = stack.enter_context(started(base, head))
        if new.error:
            yield Verdict("the suite", Status.FAIL, f"does not load: {new.error}")
            return
        if old.error and base.suite:
            yield Verdict("the suite", Status.INCONCLUSIVE, f"does not load at the base: {old.error}")
        before, after, excused = old.benchmarks, new.benchmarks, removed(head)
        names = [name for name in after | before if re.search(pattern, name)]
        progress.begin("Comparing", len(names))
        # Memory comes last, when nothing is left to compile.
        for name in sorted(names, key=lambda name: (after | before)[name]["type"] == "peakmemory"):
            try:
                if name not in after:
                    raise Stopped(Status.FAIL, f"vanished, and is not in {REMOVED}")
                if before.get(name, {}).get("version") == after[name]["version"]:
                    verdict = judge(name, pair, lambda: started(base, head), factor)
                elif error := pair[1].run(name).error:
                    raise Stopped(Status.FAIL, f"failed: {error}")
                else:
                    raise Stopped(Status.UNSUPPORTED, "its workload has changed" if name in before else "new")
            except Stopped as stop:
                verdict = Verdict(name, *stop.args)
                if "failed" not in verdict.detail and any(name == p or fnmatchcase(name, p) for p in excused):
                    verdict = Verdict(name, Status.UNSUPPORTED, "listed as removed")
                if any(runner.process.poll() is not None and not runner.error for runner in pair):
                    pair = stack.enter_context(started(base, head))
            yield verdict
            progress.advance(1)
