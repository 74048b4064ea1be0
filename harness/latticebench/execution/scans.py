"""Running a scan in parts, so that it can be resumed or shared out. Where it is cut changes no bit."""

import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from latticebench.errors import LatticebenchError, blame
from latticebench.execution import parts, resources
from latticebench.execution.parts import Part, Store
from latticebench.execution.spread import Spread, unpack
from latticebench.experiment import Context, Outcome, Points
from latticebench.plugins import selection
from latticebench.results import folder

if TYPE_CHECKING:
    from latticebench.execution.job import Job, Order

FIRST_WORK = 2**28  # A second or two on a fast backend. A scan of no more than this is not cut.
SLOWER = 32  # What is assumed of other backends, until a part has been timed.
PART_SECONDS = 4.0
PARTS_A_WORKER = 4

log = logging.getLogger("latticebench")


def take(numbers: Sequence[int], start: int, work: Sequence[int], budget: float) -> range:
    """From numbers[start], as many consecutive points as the budget allows, and at least one."""
    stop, spent = start + 1, work[numbers[start]]
    while stop < len(numbers) and numbers[stop] == numbers[stop - 1] + 1:
        if (spent := spent + work[numbers[stop]]) > budget:
            break
        stop += 1
    return range(numbers[start], numbers[stop - 1] + 1)


def cut(numbers: Sequence[int], work: Sequence[int], budget: float) -> list[range]:
    pieces, start = [], 0
    while start < len(numbers):
        pieces.append(take(numbers, start, work, budget))
        start += len(pieces[-1])
    return pieces


def share(work: Sequence[int], shard: tuple[int, int]) -> set[int]:
    """A shard's points. Short stretches are dealt out in turn, since neighbouring points cost alike."""
    index, count = shard
    pieces = cut(range(len(work)), work, sum(work) / (PARTS_A_WORKER * count))
    return {number for piece in pieces[index - 1 :: count] for number in piece}


def run_part(job: "Job", points: Points, context: Context, numbers: range) -> Part:
    began = time.perf_counter()
    # The last bits of a threaded sum would depend on how many threads this process was given.
    with blame(job.culprit), resources.blas().limit(limits=1):
        outcome = points.run(points.params, context, numbers)
    return Part(numbers, outcome, time.perf_counter() - began)


def draft_part(job: "Job", points: Points, context: Context, numbers: range, place: Path) -> None:
    place.mkdir(parents=True, exist_ok=True)
    parts.write_part(run_part(job, points, replace(context, saving=True, folder=place), numbers), place)


def work_on(order: "Order", numbers: range, place: Path | None) -> Part | None:
    """What a worker does: one part, into a folder or else returned."""
    job = order.job()
    assert job.points is not None
    context = job.context(saving=False)
    if place is None:
        return run_part(job, job.points, context, numbers)
    draft_part(job, job.points, context, numbers, place)
    return None


@dataclass
class Scan:
    job: "Job"
    points: Points
    context: Context
    spread: Spread
    work: Path | None
    """The request's workspace. Without one, parts stay in memory."""

    @property
    def first_budget(self) -> float:
        fast = self.job.backend.name in set(selection.PREFERENCE) - {selection.REFERENCE}
        return FIRST_WORK if fast else FIRST_WORK / SLOWER

    def run(self) -> tuple[Outcome, float]:
        """All the points, and the seconds that earlier runs spent on them."""
        everything = range(len(self.points.work))
        if self.work is None:
            if self.spread.pooled:
                return parts.join(parts.tiling(self._in_pool(everything, None))), 0.0
            return run_part(self.job, self.points, self.context, everything).outcome, 0.0
        store = Store(self.work)
        store.discard_if_spent()
        earlier = store.parts()
        short = len(everything) == 1 or sum(self.points.work) <= self.first_budget
        if short and not earlier and not self.spread.pooled:
            return run_part(self.job, self.points, self.context, everything).outcome, 0.0
        if earlier and not self.spread.shard:
            done = sum(len(part.numbers) for part in earlier)
            log.info("Resuming: %d of %d points are finished.", done, len(everything))
        found = earlier
        while left := parts.missing(found, len(everything)):
            self._fill(left, self.work / "drafts")
            # Parts that other runs cut differently may overlap these, and leave gaps for another round.
            before, found = found, store.parts()
            if [part.numbers for part in found] == [part.numbers for part in before]:
                raise LatticebenchError(f"the parts written to {store.place} cannot be read back")
        self.context.progress.begin("Joining the parts")
        return store.join(found), sum(part.seconds for part in earlier)

    def run_shard(self) -> int:
        """This shard's points. Returns how many of the whole scan are still to do."""
        assert self.work is not None
        assert self.spread.shard is not None
        store, count = Store(self.work), len(self.points.work)
        own = self.work / "shard-{}-of-{}".format(*self.spread.shard)
        with folder.locked(own):
            mine = share(self.points.work, self.spread.shard)
            self._fill([n for n in parts.missing(store.parts(), count) if n in mine], own / "drafts")
        return len(parts.missing(store.parts(), count))

    def _fill(self, numbers: Sequence[int], drafts: Path) -> None:
        if numbers:
            with scratch(drafts):
                self._in_pool(numbers, drafts) if self.spread.pooled else self._in_turn(numbers, drafts)

    def _keep(self, draft: Path) -> None:
        assert self.work is not None
        Store(self.work).keep(draft)

    def _in_turn(self, numbers: Sequence[int], drafts: Path) -> None:
        work, budget, start = self.points.work, self.first_budget, 0
        while start < len(numbers):
            piece, began = take(numbers, start, work, budget), time.perf_counter()
            progress = self.context.progress.within(f"[{len(numbers) - start} of {len(work)} points to go] ")
            draft = drafts / parts.name_of(piece)
            draft_part(self.job, self.points, replace(self.context, progress=progress), piece, draft)
            self._keep(draft)
            pace = sum(work[number] for number in piece) / (time.perf_counter() - began)
            budget, start = min(8 * budget, PART_SECONDS * pace), start + len(piece)

    def _in_pool(self, numbers: Sequence[int], drafts: Path | None) -> list[Part]:
        work, held = self.points.work, []
        self.context.progress.begin(f"Sampling {len(numbers)} points", total := sum(work[n] for n in numbers))
        with self.spread.pool(self.job.common, len(numbers)) as pool:
            budget = min(total / (PARTS_A_WORKER * pool.slots), 2 * self.first_budget * pool.threads)
            pieces = sorted(cut(numbers, work, budget), key=lambda piece: -sum(work[n] for n in piece))
            places = [drafts and drafts / parts.name_of(piece) for piece in pieces]
            calls = [partial(work_on, self.job.order(pool.threads), piece) for piece in pieces]
            for n, answer in pool.map(list(map(pool.call, calls, places))):
                if isinstance(answer, LatticebenchError):
                    raise answer
                if place := places[n]:
                    unpack(answer or {}, place)
                    self._keep(place)
                else:
                    held.append(answer)
                self.context.progress.advance(sum(work[number] for number in pieces[n]))
        return held


@contextmanager
def scratch(place: Path) -> Iterator[None]:
    shutil.rmtree(place, ignore_errors=True)
    try:
        yield
    finally:
        shutil.rmtree(place, ignore_errors=True)
