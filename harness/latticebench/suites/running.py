"""Running a suite. Each job has a folder named by its request, which is all that resuming needs."""

import logging
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from latticebench.errors import BackendError, InputError, LatticebenchError
from latticebench.execution.job import Job, Order
from latticebench.execution.spread import Spread, unpack
from latticebench.parameters import parse
from latticebench.plugins.records import Backend
from latticebench.plugins.registry import registry
from latticebench.progress import Progress, showing_progress
from latticebench.results import folder
from latticebench.results.result import Result, load
from latticebench.suites import built_in
from latticebench.suites.plan import Group, Plan, home, make_plan
from latticebench.suites.record import JOBS, SUMMARY, Heading, SuiteResult, load_suite
from latticebench.suites.verdicts import Verdicts

RETIRED = ".retired"

log = logging.getLogger("latticebench")


def perform(job: Job, place: Path | None, progress: Progress) -> Result | None:
    job.threaded_algebra = False  # So the results are the same bits however many threads each worker has.
    if place is None:
        return job.run(None, False, progress)
    job.complete(place, progress, overwrite=True)  # Whatever else the folder has is ours, and damaged.
    return None


def work_on(order: Order, place: Path | None) -> Result | None:
    return perform(order.job(), place, Progress())


def heading(plan: Plan) -> Heading:
    suite, name = plan.definition, plan.path.stem
    words = ["latticebench", "suite", name if built_in().get(name) == plan.path else str(plan.path)]
    words += [word for path in registry().files for word in ("--plugin", str(path))]
    words += [word for job in plan.groups[0].jobs for word in ("--backend", job.backend.name)]
    command = shlex.join([*words, "--seed", str(plan.common.seed)])
    source = plan.path.read_text("utf-8-sig")
    return Heading(
        name, suite.title or name, suite.description, plan.request, command, source, plan.unavailable
    )


class SuiteRun:
    def __init__(self, plan: Plan, out: Path | None, spread: Spread, progress: Progress) -> None:
        self.plan, self.out, self.spread, self.progress = plan, out, spread, progress
        self.heading = heading(plan)
        self.held: dict[str, Result] = {}
        self.errors: dict[str, LatticebenchError] = {}
        index, count = spread.shard or (1, 1)
        # Backend by backend, so that no shard gets all the jobs of the slow one.
        self.mine = sorted(plan.jobs.values(), key=lambda named: named[1].backend.name)[index - 1 :: count]

    def place(self, job: Job) -> Path | None:
        return self.out and self.out / JOBS / home(job)

    def error_file(self, job: Job) -> Path | None:
        """How a shard tells the others of a job that failed."""
        return self.out and self.out / JOBS / f"{home(job)}.error"

    def finished(self, job: Job) -> bool:
        place = self.place(job)
        return place is not None and folder.finished(place, job.request)

    def claim_folder(self, out: Path, overwrite: bool) -> None:
        """Record the list of jobs there, unless that would displace something unasked."""
        folder.refuse_file(out)
        if not overwrite and any(out.glob("[!.]*")) and not (out / SUMMARY).exists():
            folder.refuse_other_files(out)  # Before the lock leaves a file there.
        with folder.locked(out, wait=True):
            old = None
            try:
                old = load_suite(out) if (out / SUMMARY).exists() else None
            except InputError as error:
                if not overwrite:
                    raise InputError(f"{error}. {folder.ADVICE}") from error
            if old and old.heading.request == self.plan.request:
                return
            if old and not overwrite:
                raise InputError(
                    f"{out} holds a different suite. Choose another folder, or pass --overwrite, "
                    "which keeps the jobs that have not changed."
                )
            if old:
                self._retire(old, out)
            self.judge(self.plan.groups, finished=False, fetching=False).save(out)

    def _retire(self, old: SuiteResult, out: Path) -> None:
        """The old verdicts go now. The old jobs' results stay until the new suite has finished."""
        for name in [
            *(f"{table}.csv" for table in old.tables),
            *[folder.REPORT] * folder.is_report(out / folder.REPORT),
        ]:
            (out / name).unlink(missing_ok=True)
        with (out / RETIRED).open("a", encoding="utf-8") as file:
            file.writelines(f"{row.folder}\n" for row in old.jobs)

    def _remove_retired(self, out: Path) -> None:
        if (listed := out / RETIRED).exists():
            current = {home(job) for _, job in self.plan.jobs.values()}
            for path in (out / JOBS).glob("*"):
                if path.name in set(listed.read_text("utf-8").splitlines()) - current:
                    shutil.rmtree(path, ignore_errors=True)
            listed.unlink()

    def execute(self, overwrite: bool) -> None:
        if overwrite:
            for _, job in self.mine:
                self._forget_if_damaged(job)
        todo = [(name, job) for name, job in self.mine if not self.finished(job)]
        if len(todo) < len(self.mine):
            log.info("Reusing %d finished jobs of %d.", len(self.mine) - len(todo), len(self.mine))
        for _, job in todo:
            if note := self.error_file(job):
                note.unlink(missing_ok=True)
        answers = self._in_pool(todo) if self.spread.pooled and todo else self._in_turn(todo)
        for count, (number, answer) in enumerate(answers, 1):
            name, job = todo[number]
            if failed := isinstance(answer, LatticebenchError):
                self.errors[job.request] = answer
                if note := self.error_file(job):
                    with suppress(OSError):
                        note.parent.mkdir(exist_ok=True)
                        folder.write(note, str(answer).encode())
            elif answer is not None:
                self.held[home(job)] = answer
            log.info(
                "[%d/%d] %s on %s: %s", count, len(todo), name, job.backend.name, answer if failed else "done"
            )

    def _forget_if_damaged(self, job: Job) -> None:
        if (place := self.place(job)) and self.finished(job):
            try:
                load(place)
            except InputError:
                (place / "result.json").unlink()

    def _in_turn(self, todo: Sequence[tuple[str, Job]]) -> Iterator[tuple[int, Any]]:
        for number, (name, job) in enumerate(todo):
            answer: Any
            try:
                answer = perform(
                    job, self.place(job), self.progress.within(f"{name} on {job.backend.name}: ")
                )
            except LatticebenchError as error:
                answer = error
            job.experiment = type(job.experiment)()  # Lets go of any data that it read.
            yield number, answer

    def _in_pool(self, todo: Sequence[tuple[str, Job]]) -> Iterator[tuple[int, Any]]:
        self.progress.begin(f"Running {len(todo)} jobs", len(todo))
        with self.spread.pool(self.plan.common, len(todo)) as pool:
            orders = [(job.order(pool.threads), self.place(job)) for _, job in todo]
            for number, answer in pool.map(
                [pool.call(partial(work_on, order), place) for order, place in orders]
            ):
                if isinstance(answer, dict) and (place := orders[number][1]):
                    try:
                        with folder.writing(place):
                            todo[number][1].fill(place, partial(unpack, answer), overwrite=True, patient=True)
                        answer = None
                    except LatticebenchError as error:
                        answer = error
                self.progress.advance(1)
                yield number, answer

    def fetch(self, job: Job) -> Result | None:
        if (place := self.place(job)) and self.finished(job):
            return load(place)
        if job.request in self.errors:
            raise self.errors[job.request]
        if (note := self.error_file(job)) and note.exists():
            raise BackendError(note.read_text("utf-8"))
        return self.held.get(home(job))

    def ended(self, job: Job) -> bool:
        note = self.error_file(job)
        return job.request in self.errors or note is None or self.finished(job) or note.exists()

    def judge(self, groups: Sequence[Group], finished: bool, fetching: bool = True) -> SuiteResult:
        verdicts = Verdicts()
        for group in groups:
            verdicts.add(group, self.fetch if fetching else lambda _: None)
        return SuiteResult(self.heading, finished, *verdicts.rows(), self.out, self.held)

    def run(self, overwrite: bool) -> SuiteResult:
        if (out := self.out) is None:
            self.execute(overwrite)
            return self.judge(self.plan.groups, finished=True)
        with folder.writing(out):
            self.claim_folder(out, overwrite)
            self.execute(overwrite)
            if left := sum(not self.ended(job) for _, job in self.plan.jobs.values()):
                log.info("This shard is done. Jobs left to the others: %d. The last writes the report.", left)
                own = {job.request for _, job in self.mine}
                groups = [g._replace(jobs=[j for j in g.jobs if j.request in own]) for g in self.plan.groups]
                return self.judge(groups, finished=False)
            return self._conclude(out)

    def _conclude(self, out: Path) -> SuiteResult:
        from latticebench.reports.page import suite_page

        self.progress.begin("Comparing, and writing the report")
        with folder.locked(out, wait=True):
            if load_suite(out).heading.request != self.plan.request:
                raise InputError(f"another suite has taken over {out}")
            found = self.judge(self.plan.groups, finished=True)
            found.save_tables(out)
            folder.write(out / folder.REPORT, suite_page(found))
            found.save(out)
            self._remove_retired(out)
        return found


def suite(
    name: str | os.PathLike[str],
    *,
    backend: str | Backend | Sequence[str | Backend] | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | tuple[int, int] | None = None,
) -> SuiteResult:
    """Run a built-in suite or a TOML file. Nothing is written unless `out` names a folder.

    Raises `InputError` or `BackendError` before any job runs. A job that fails raises nothing.
    """
    spread = parse(Spread, {"workers": workers, "scheduler": scheduler, "shard": shard})
    if spread.shard and out is None:
        raise InputError("shards meet in a folder: give out=")
    plan = make_plan(name, [backend] if isinstance(backend, str | Backend) else backend or [], seed, threads)
    with showing_progress(progress) as bar:
        return SuiteRun(plan, None if out is None else Path(out), spread, bar).run(overwrite)
