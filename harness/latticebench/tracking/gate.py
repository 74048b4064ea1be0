"""Comparing two checkouts' benchmarks on one machine (docs/benchmarks.md).

Their calls alternate, so that both feel the same noise. Where a process's memory happens to lie
changes its speed, so a benchmark that looks slower is tried again in several fresh pairs of processes.
"""

import math
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from fnmatch import fnmatchcase
from typing import NamedTuple

from scipy.stats import mannwhitneyu

from latticebench.checks import Status
from latticebench.progress import Progress
from latticebench.tracking.checkouts import Checkout, Runner

REMOVED = "removed.txt"
SCREENING_RUNS = 3
RETRIALS, RETRIAL_RUNS = (5, 10, 20), 4  # More pairs of processes for as long as noise leaves it in doubt.
SIGNIFICANCE = 0.001

Pair = tuple[Runner, Runner]
"""The runners of the base and of the head."""
FreshPair = Callable[[], AbstractContextManager[Pair]]


class Samples(NamedTuple):
    """One benchmark's values at the base and at the head."""

    old: list[float]
    new: list[float]

    @property
    def ratio(self) -> float:
        """The new value over the old. Noise only ever adds time, so the least values are the steadiest."""
        if min(self.old):
            return min(self.new) / min(self.old)
        return math.inf if min(self.new) else 1.0


class Verdict(NamedTuple):
    """The gate's judgement of one benchmark."""

    name: str
    status: Status
    detail: str
    ratio: float = math.nan


class NotCompared(Exception):
    """Raised for a benchmark that gives no pair of values."""

    def __init__(self, status: Status, detail: str) -> None:
        self.status = status
        self.detail = detail


@contextmanager
def started(base: Checkout, head: Checkout) -> Iterator[Pair]:
    """Start a fresh process for each side."""
    with closing(Runner(base)) as old, closing(Runner(head)) as new:
        yield old, new


def alternate(pair: Pair, name: str, runs: int) -> Samples:
    """Run a benchmark so many times on each side. They take turns at going first."""
    base, head = pair
    samples = Samples([], [])
    for run in range(runs):
        if run % 2:
            old = base.run(name)
            new = head.run(name)
        else:
            new = head.run(name)
            old = base.run(name)
        if new.error:
            raise NotCompared(Status.FAIL, f"failed: {new.error}")
        if old.error:
            raise NotCompared(Status.UNSUPPORTED, "failed at the base")
        if math.isnan(old.value):
            raise NotCompared(Status.UNSUPPORTED, "skipped at the base")
        if math.isnan(new.value):
            raise NotCompared(Status.FAIL, "measured at the base, and now skipped")
        samples.old.append(old.value)
        samples.new.append(new.value)
    return samples


def judge(name: str, pair: Pair, fresh: FreshPair, factor: float) -> Verdict:
    """Decide whether a benchmark that both sides have is worse by more than the factor."""

    def retrial(runs: int) -> Samples:
        with fresh() as others:
            return alternate(others, name, runs)

    # A process's peak memory never falls, so each reading needs a new one.
    is_memory = pair[1].benchmarks[name]["type"] == "peakmemory"
    screening = retrial(1) if is_memory else alternate(pair, name, SCREENING_RUNS)
    if screening.ratio <= math.sqrt(factor):
        return Verdict(name, Status.PASS, "", screening.ratio)
    trials: list[Samples] = []
    for most in RETRIALS:
        while len(trials) < most:
            trials.append(retrial(RETRIAL_RUNS))
            within_factor = sum(trial.ratio <= factor for trial in trials)
            if 2 * within_factor > len(trials):
                break
        ratio = statistics.median(trial.ratio for trial in trials)
        if ratio <= factor:
            return Verdict(name, Status.PASS, "", ratio)
        old = [value for trial in trials for value in trial.old]
        new = [value for trial in trials for value in trial.new]
        p = mannwhitneyu(new, old, alternative="greater").pvalue
        if p < SIGNIFICANCE:
            return Verdict(name, Status.FAIL, f"{'larger' if is_memory else 'slower'} (p = {p:.1g})", ratio)
    return Verdict(name, Status.INCONCLUSIVE, f"looks worse, but is too noisy to tell (p = {p:.1g})", ratio)


def verdict_on(name: str, pair: Pair, fresh: FreshPair, factor: float) -> Verdict:
    """Judge a benchmark of either side, or raise `NotCompared`."""
    base, head = pair
    if name not in head.benchmarks:
        raise NotCompared(Status.FAIL, f"vanished, and is not in {REMOVED}")
    if name in base.benchmarks and base.benchmarks[name]["version"] == head.benchmarks[name]["version"]:
        return judge(name, pair, fresh, factor)
    error = head.run(name).error
    if error:
        raise NotCompared(Status.FAIL, f"failed: {error}")
    raise NotCompared(Status.UNSUPPORTED, "its workload has changed" if name in base.benchmarks else "new")


def removed_patterns(head: Checkout) -> list[str]:
    """Return the patterns of the benchmarks that the head has dropped on purpose."""
    if head.suite is None or not (head.suite / REMOVED).exists():
        return []
    lines = (head.suite / REMOVED).read_text(encoding="utf-8").splitlines()
    patterns = [line.partition("#")[0].strip() for line in lines]
    return [pattern for pattern in patterns if pattern]


def compare(
    base: Checkout, head: Checkout, pattern: str, factor: float, progress: Progress
) -> Iterator[Verdict]:
    """Yield a verdict for each benchmark of either side whose name has a match of `pattern`."""
    with started(base, head) as pair:
        old, new = pair
        if new.error:
            yield Verdict("the suite", Status.FAIL, f"does not load: {new.error}")
            return
        if old.error and base.suite:
            yield Verdict("the suite", Status.INCONCLUSIVE, f"does not load at the base: {old.error}")
        benchmarks = new.benchmarks | old.benchmarks
        removed = removed_patterns(head)
        names = [name for name in benchmarks if re.search(pattern, name)]
        # Memory comes last, when nothing is left to compile.
        names.sort(key=lambda name: benchmarks[name]["type"] == "peakmemory")
        progress.begin("Comparing", len(names))
        for name in names:
            try:
                verdict = verdict_on(name, pair, lambda: started(base, head), factor)
            except NotCompared as reason:
                verdict = Verdict(name, reason.status, reason.detail)
                listed = any(name == entry or fnmatchcase(name, entry) for entry in removed)
                if listed and "failed" not in reason.detail:
                    verdict = Verdict(name, Status.UNSUPPORTED, "listed as removed")
            yield verdict
            progress.advance(1)
