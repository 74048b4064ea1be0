"""Running a suite. Each job has a folder named by its request, which is all that resuming needs."""

import logging
import os
import shlex
import shutil
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from latticebench.errors import BackendError, InputError, LatticebenchError
from latticebench.execution.job import Job, JobSpec
from latticebench.execution.placement import Placement
from latticebench.execution.pools import Files
from latticebench.parameters import parse
from latticebench.plugins.records import Backend
from latticebench.plugins.registry import registry
from latticebench.progress import Progress, showing_progress
from latticebench.results import folder
from latticebench.results.result import SUMMARY as RESULT_SUMMARY
from latticebench.results.result import Result, load
from latticebench.suites import built_in
from latticebench.suites.plan import Group, SuitePlan, job_folder_name, make_plan
from latticebench.suites.record import JOBS, SUMMARY, Heading, SuiteResult, load_suite
from latticebench.suites.verdicts import Verdicts

RETIRED = ".retired"
"""This file lists the job folders of an overwritten suite, which go once the new one has finished."""

NamedJob = tuple[str, Job]
Answer = Result | LatticebenchError | None
"""What comes of a job: its error, its result, or None if the result is in its folder."""

log = logging.getLogger("latticebench")


def run_job(job: Job, place: Path | None, progress: Progress) -> Result | None:
    """Run a job into its folder or, if it has none, return its result."""
    job.threaded_algebra = False  # So the results are the same bits however many threads each worker has.
    if place is None:
        return job.run(None, False, progress)
    job.complete(place, progress)
    return None


def run_on_worker(spec: JobSpec, threads: int, place: Path | None) -> Result | None:
    return run_job(spec.rebuild(threads), place, Progress())


def heading(plan: SuitePlan) -> Heading:
    """Return what a suite's record says of it, including the command that repeats it."""
    suite = plan.definition
    name = plan.path.stem
    words = ["latticebench", "suite", name if built_in().get(name) == plan.path else str(plan.path)]
    words += [word for path in registry().files for word in ("--plugin", str(path))]
    words += [word for job in plan.groups[0].jobs for word in ("--backend", job.backend.name)]
    command = shlex.join([*words, "--seed", str(plan.common.seed)])
    source = plan.path.read_text("utf-8-sig")
    return Heading(
        name=name,
        title=suite.title or name,
        description=suite.description,
        request=plan.request,
        command=command,
        source=source,
        unavailable=plan.unavailable,
    )


class SuiteRun:
    """One run of a suite's plan, or of one shard of it, in memory or into the folder `out`."""

    def __init__(self, plan: SuitePlan, out: Path | None, placement: Placement, progress: Progress) -> None:
        self.plan = plan
        self.out = out
        self.placement = placement
        self.progress = progress
        self.heading = heading(plan)
        self.held: dict[str, Result] = {}
        """The results of a suite that has no folder."""
        self.errors: dict[str, LatticebenchError] = {}
        if placement.shard:
            for _, job in plan.jobs.values():
                job.require_shardable()
        index, count = placement.shard or (1, 1)
        # They are dealt out backend by backend, so that no shard gets all the jobs of the slow one.
        by_backend = sorted(plan.jobs.values(), key=lambda named: named[1].backend.name)
        self.mine = by_backend[index - 1 :: count]
        """This shard's jobs, each with its name."""

    def place(self, job: Job) -> Path | None:
        """Return a job's folder."""
        return None if self.out is None else self.out / JOBS / job_folder_name(job)

    def error_file(self, job: Job) -> Path | None:
        """Return the file by which a shard tells the others that a job failed."""
        return None if self.out is None else self.out / JOBS / f"{job_folder_name(job)}.error"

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
        """Remove an overwritten suite's verdicts. Its jobs' results stay until the new suite has finished."""
        for table in old.tables:
            (out / f"{table}.csv").unlink(missing_ok=True)
        if folder.is_report(out / folder.REPORT):
            (out / folder.REPORT).unlink()
        with (out / RETIRED).open("a", encoding="utf-8") as file:
            file.writelines(f"{row.folder}\n" for row in old.jobs)

    def _remove_retired(self, out: Path) -> None:
        listing = out / RETIRED
        if not listing.exists():
            return
        current = {job_folder_name(job) for _, job in self.plan.jobs.values()}
        retired = set(listing.read_text("utf-8").splitlines()) - current
        for path in (out / JOBS).glob("*"):
            if path.name in retired:
                shutil.rmtree(path, ignore_errors=True)
        listing.unlink()

    def execute(self, overwrite: bool) -> None:
        """Run those of this shard's jobs that have not finished. One that fails stops no other."""
        if overwrite:
            for _, job in self.mine:
                self._forget_if_damaged(job)
        todo = [(name, job) for name, job in self.mine if not self.finished(job)]
        if len(todo) < len(self.mine):
            log.info("Reusing %d finished jobs of %d.", len(self.mine) - len(todo), len(self.mine))
        for _, job in todo:
            error_file = self.error_file(job)
            if error_file is not None:
                error_file.unlink(missing_ok=True)
        answers = self._run_in_pool(todo) if self.placement.pooled and todo else self._run_in_turn(todo)
        with closing(answers):
            for count, (number, answer) in enumerate(answers, 1):
                name, job = todo[number]
                self._record(job, answer)
                ending = answer if isinstance(answer, LatticebenchError) else "done"
                log.info("[%d/%d] %s on %s: %s", count, len(todo), name, job.backend.name, ending)

    def _record(self, job: Job, answer: Answer) -> None:
        if isinstance(answer, Result):
            self.held[job_folder_name(job)] = answer
        elif isinstance(answer, LatticebenchError):
            self.errors[job.request] = answer
            error_file = self.error_file(job)
            if error_file is not None:
                with suppress(OSError):
                    error_file.parent.mkdir(exist_ok=True)
                    folder.write(error_file, str(answer).encode())

    def _forget_if_damaged(self, job: Job) -> None:
        place = self.place(job)
        if place is not None and self.finished(job):
            try:
                load(place)
            except InputError:
                (place / RESULT_SUMMARY).unlink()

    def _run_in_turn(self, todo: Sequence[NamedJob]) -> Generator[tuple[int, Answer], None, None]:
        for number, (name, job) in enumerate(todo):
            progress = self.progress.within(f"{name} on {job.backend.name}: ")
            answer: Answer
            try:
                answer = run_job(job, self.place(job), progress)
            except LatticebenchError as error:
                answer = error
            yield number, answer

    def _run_in_pool(self, todo: Sequence[NamedJob]) -> Generator[tuple[int, Answer], None, None]:
        self.progress.begin(f"Running {len(todo)} jobs", len(todo))
        jobs = [job for _, job in todo]
        with self.placement.pool(self.plan.common, len(jobs)) as pool:
            calls = [
                pool.writing_to(self.place(job), partial(run_on_worker, job.spec(), pool.threads))
                for job in jobs
            ]
            for number, answer in pool.map(calls):
                if isinstance(answer, Files):
                    answer = self._save_remote_result(jobs[number], answer)
                self.progress.advance(1)
                yield number, answer

    def _save_remote_result(self, job: Job, files: Files) -> Answer:
        place = self.place(job)
        assert place is not None
        try:
            with folder.writing(place):
                folder.fill(place, job.request, files.save, overwrite=True, wait=True)
        except LatticebenchError as error:
            return error
        return None

    def fetch(self, job: Job) -> Result | None:
        """Return a job's result, or None if it has not ended. If it failed, raise its error."""
        place = self.place(job)
        if place is not None and self.finished(job):
            return load(place)
        if job.request in self.errors:
            raise self.errors[job.request]
        error_file = self.error_file(job)
        if error_file is not None and error_file.exists():
            raise BackendError(error_file.read_text("utf-8"))
        return self.held.get(job_folder_name(job))

    def ended(self, job: Job) -> bool:
        """Whether a job has finished or failed, in this shard or in another."""
        error_file = self.error_file(job)
        return job.request in self.errors or error_file is None or self.finished(job) or error_file.exists()

    def judge(self, groups: Sequence[Group], finished: bool, fetching: bool = True) -> SuiteResult:
        """Gather the verdicts on these groups of jobs. Without `fetching`, they are only listed."""
        verdicts = Verdicts()
        for group in groups:
            verdicts.add(group, self.fetch if fetching else lambda _: None)
        return SuiteResult(self.heading, finished, *verdicts.rows(), self.out, self.held)

    def run(self, overwrite: bool) -> SuiteResult:
        """Run the jobs and judge them. The shard that ends last judges all, and writes the report."""
        out = self.out
        if out is None:
            self.execute(overwrite)
            return self.judge(self.plan.groups, finished=True)
        with folder.writing(out):
            self.claim_folder(out, overwrite)
            self.execute(overwrite)
            left = sum(not self.ended(job) for _, job in self.plan.jobs.values())
            if left:
                log.info("This shard is done. Jobs left to the others: %d. The last writes the report.", left)
                own = {job.request for _, job in self.mine}
                groups = [
                    group._replace(jobs=[job for job in group.jobs if job.request in own])
                    for group in self.plan.groups
                ]
                return self.judge(groups, finished=False)
            return self._conclude(out)

    def _conclude(self, out: Path) -> SuiteResult:
        from latticebench.suites.page import suite_page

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
    placement = parse(Placement, {"workers": workers, "scheduler": scheduler, "shard": shard})
    if placement.shard and out is None:
        raise InputError("shards meet in a folder: give out=")
    plan = make_plan(name, [backend] if isinstance(backend, str | Backend) else backend or [], seed, threads)
    with showing_progress(progress) as bar:
        return SuiteRun(plan, None if out is None else Path(out), placement, bar).run(overwrite)
