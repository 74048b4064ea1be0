"""Running a scan in parts, so that it can be resumed or shared out. Where it is cut changes no bit.

Work is counted as in `Points.work`, in sites times samples. A budget is the most work that one part may have.
"""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from latticebench.errors import LatticebenchError, blame
from latticebench.execution import parts, resources
from latticebench.execution.parts import Part, PartStore
from latticebench.execution.placement import Placement
from latticebench.execution.pools import Files
from latticebench.experiment import Context, Outcome, Points
from latticebench.parameters import Common
from latticebench.plugins import selection
from latticebench.results import folder
from latticebench.results.ensemble import Ensemble

FIRST_WORK = 2**28  # A second or two on a fast backend. A scan of no more than this is not cut.
SLOWER = 32  # How much slower other backends are assumed to be, until a part has been timed.
PART_SECONDS = 4.0
GREATEST_GROWTH = 8  # Of the budget, from one part to the next.
PARTS_A_WORKER = 4

WorkerCall = Callable[[int, range, Path | None], Part | None]
"""Given threads, points and perhaps a folder, this does `run_part` or `draft_part` in a worker."""

log = logging.getLogger("latticebench")


def take(numbers: Sequence[int], start: int, work: Sequence[int], budget: float) -> range:
    """Take as many consecutive points from numbers[start] on as the budget allows, and at least one."""
    stop = start + 1
    spent = work[numbers[start]]
    while stop < len(numbers) and numbers[stop] == numbers[stop - 1] + 1:
        spent += work[numbers[stop]]
        if spent > budget:
            break
        stop += 1
    return range(numbers[start], numbers[stop - 1] + 1)


def cut(numbers: Sequence[int], work: Sequence[int], budget: float) -> list[range]:
    """Cut these points into stretches that each fit the budget."""
    pieces = []
    start = 0
    while start < len(numbers):
        pieces.append(take(numbers, start, work, budget))
        start += len(pieces[-1])
    return pieces


def share(work: Sequence[int], shard: tuple[int, int]) -> set[int]:
    """Return a shard's points. Short stretches are dealt out in turn, as neighbouring points cost alike."""
    index, count = shard
    pieces = cut(range(len(work)), work, sum(work) / (PARTS_A_WORKER * count))
    return {number for piece in pieces[index - 1 :: count] for number in piece}


def run_part(culprit: str, points: Points, context: Context, numbers: range) -> Part:
    """Run some points in this process. An error is blamed on the culprit."""
    began = time.perf_counter()
    # The last bits of a threaded sum would depend on how many threads this process was given.
    with blame(culprit), resources.blas().limit(limits=1):
        outcome = points.run(points.params, context, numbers)
    return Part(numbers, outcome, time.perf_counter() - began)


def draft_part(culprit: str, points: Points, context: Context, numbers: range, place: Path) -> None:
    """Run some points into a folder of their own, for a `PartStore` to keep."""
    place.mkdir(parents=True, exist_ok=True)
    part = run_part(culprit, points, replace(context, saving=True, folder=place), numbers)
    parts.write_part(part, place)


@contextmanager
def scratch(place: Path) -> Iterator[None]:
    """Remove a folder, with whatever an earlier run left in it, before and after use."""
    shutil.rmtree(place, ignore_errors=True)
    try:
        yield
    finally:
        shutil.rmtree(place, ignore_errors=True)


@dataclass(frozen=True)
class ScanRunner:
    """The scan of one job, with the means to run its parts here or in a pool."""

    points: Points
    context: Context
    culprit: str
    backend: str
    common: Common
    placement: Placement
    for_workers: Callable[[], WorkerCall]
    """Returns the function to send to workers. Making it hashes the job's data, so that is put off."""

    @property
    def first_budget(self) -> float:
        fast = self.backend in selection.PREFERENCE and self.backend != selection.REFERENCE
        return FIRST_WORK if fast else FIRST_WORK / SLOWER

    @property
    def everything(self) -> range:
        return range(len(self.points.work))

    def run_in_memory(self) -> Outcome:
        """Run every point, and write nothing."""
        if self.placement.pooled:
            return parts.join(parts.without_overlaps(self._run_in_pool(self.everything)))
        return self._run_uncut()

    def run_in(self, workspace: Path, resumable: bool) -> tuple[Outcome, float]:
        """Run the points that the workspace lacks. Return all points, and the seconds of earlier runs.

        A scan that is short, or need not be `resumable`, is cut only for the sake of a pool.
        """
        store = PartStore(workspace)
        earlier = store.parts()
        count = len(self.everything)
        long = count > 1 and self._work_of(self.everything) > self.first_budget
        if not (earlier or self.placement.pooled or (long and resumable)):
            return self._run_uncut(), 0.0
        if earlier and not self.placement.shard:
            done = sum(len(part.numbers) for part in earlier)
            log.info("Resuming: %d of %d points are finished.", done, count)
        found = earlier
        # Parts that other runs cut differently may overlap ours, and leave gaps for another round.
        while left := parts.missing(found, count):
            self._save_parts(left, store, workspace / "drafts")
            before = [part.numbers for part in found]
            found = store.parts()
            if [part.numbers for part in found] == before:
                raise LatticebenchError(f"the parts written to {store.place} cannot be read back")
        self.context.progress.begin("Joining the parts")
        outcome = store.join(found, workspace / folder.STAGING / Ensemble.FILE)
        return outcome, sum(part.seconds for part in earlier)

    def run_shard(self, workspace: Path, shard: tuple[int, int]) -> int:
        """Run one shard's points, and return how many of the whole scan are still to do."""
        store = PartStore(workspace)
        count = len(self.everything)
        own = workspace / "shard-{}-of-{}".format(*shard)
        with folder.locked(own):
            mine = share(self.points.work, shard)
            left = [number for number in parts.missing(store.parts(), count) if number in mine]
            if left:
                self._save_parts(left, store, own / "drafts")
        return len(parts.missing(store.parts(), count))

    def _work_of(self, numbers: Sequence[int]) -> int:
        return sum(self.points.work[number] for number in numbers)

    def _run_uncut(self) -> Outcome:
        return run_part(self.culprit, self.points, self.context, self.everything).outcome

    def _save_parts(self, numbers: Sequence[int], store: PartStore, drafts: Path) -> None:
        with scratch(drafts):
            if self.placement.pooled:
                self._save_from_pool(numbers, store, drafts)
            else:
                self._save_in_turn(numbers, store, drafts)

    def _save_in_turn(self, numbers: Sequence[int], store: PartStore, drafts: Path) -> None:
        """Run parts one after another, each sized by the pace of the last to take a few seconds."""
        budget = self.first_budget
        start = 0
        while start < len(numbers):
            began = time.perf_counter()
            piece = take(numbers, start, self.points.work, budget)
            prefix = f"[{len(numbers) - start} of {len(self.everything)} points to go] "
            context = replace(self.context, progress=self.context.progress.within(prefix))
            draft = drafts / parts.name_of(piece)
            draft_part(self.culprit, self.points, context, piece, draft)
            store.keep(draft)
            pace = self._work_of(piece) / (time.perf_counter() - began)
            budget = min(GREATEST_GROWTH * budget, PART_SECONDS * pace)
            start += len(piece)

    def _save_from_pool(self, numbers: Sequence[int], store: PartStore, drafts: Path) -> None:
        def keep(piece: range, answer: object) -> None:
            draft = drafts / parts.name_of(piece)
            if isinstance(answer, Files):
                answer.save(draft)
            store.keep(draft)

        self._share_out(numbers, drafts, keep)

    def _run_in_pool(self, numbers: Sequence[int]) -> list[Part]:
        finished: list[Part] = []
        self._share_out(numbers, None, lambda _, part: finished.append(part))
        return finished

    def _share_out(self, numbers: Sequence[int], drafts: Path | None, receive: Callable[..., None]) -> None:
        """Run these points in the pool, longest part first, and pass on each part's points and answer."""
        total = self._work_of(numbers)
        self.context.progress.begin(f"Sampling {len(numbers)} points", total)
        with self.placement.pool(self.common, len(numbers)) as pool:
            budget = min(total / (PARTS_A_WORKER * pool.slots), 2 * self.first_budget * pool.threads)
            pieces = sorted(cut(numbers, self.points.work, budget), key=self._work_of, reverse=True)
            run_on_worker = self.for_workers()
            calls = []
            for piece in pieces:
                place = None if drafts is None else drafts / parts.name_of(piece)
                calls.append(pool.writing_to(place, partial(run_on_worker, pool.threads, piece)))
            for index, answer in pool.map(calls):
                if isinstance(answer, LatticebenchError):
                    raise answer
                receive(pieces[index], answer)
                self.context.progress.advance(self._work_of(pieces[index]))
