"""Running one task on one backend."""

import hashlib
import json
import logging
import os
import re
import shlex
import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, overload

from latticebench.data.identity import fingerprint, path_of
from latticebench.errors import BackendError, InputError, LatticebenchError, blame
from latticebench.execution import resources, scans, sources
from latticebench.execution.parts import Part
from latticebench.execution.placement import Placement
from latticebench.experiment import Context, Experiment, Needs
from latticebench.parameters import Common, command_words, parse, recorded, task_options
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import Record, registry
from latticebench.progress import Progress, showing_progress
from latticebench.results import folder, provenance
from latticebench.results.result import SUMMARY, Result, load, save

HERE = Placement()

log = logging.getLogger("latticebench")


def folder_name(name: str, digest: str) -> str:
    """Make a safe name for a folder from any name and the start of a request."""
    return re.sub(r"[^\w.-]+", "_", name)[:60].lstrip(".-") + f"-{digest}"


class JobSpec(NamedTuple):
    """What another process needs to rebuild a job."""

    task: str
    params: dict[str, Any]
    backend: Backend
    seed: int
    nonce: str
    request: str

    def rebuild(self, threads: int) -> "Job":
        """Make the job again, and refuse it if this process would not run the same code on the same data."""
        log.disabled = True  # The sender has given these notices.
        try:
            job = Job(self.task, self.params, self.backend, self.seed, threads)
        finally:
            log.disabled = False
        job.nonce = self.nonce
        if job.request != self.request:
            raise BackendError("the worker has other versions of latticebench or a plugin, or other data")
        return job

    def run_part(self, threads: int, numbers: range, place: Path | None) -> Part | None:
        """Run some points of the job's scan in a worker: into a folder if there is one, or else to return."""
        job = self.rebuild(threads)
        assert job.points is not None
        context = job.bare_context(saving=False)
        if place is None:
            return scans.run_part(job.culprit, job.points, context, numbers)
        scans.draft_part(job.culprit, job.points, context, numbers, place)
        return None


class Prepared(NamedTuple):
    """A job that has loaded its data, and has been found to fit."""

    context: Context
    resumable: bool
    """Whether it is possible and useful to save the scan in parts."""


class Job:
    """A task with its options checked and its backend chosen."""

    def __init__(
        self,
        task: str,
        params: Mapping[str, Any],
        backend: str | Backend | None,
        seed: int,
        threads: int | None,
    ) -> None:
        self.task = task
        self.given = dict(params)
        with blame(f"task {task!r}"):
            self.experiment: Experiment = resolve(registry().task(task).experiment)()
        task_options(task, self.experiment.parameters)  # It refuses a field whose name is taken.
        with blame(f"task {task!r}"):
            self.params = parse(self.experiment.parameters, params)
        self.threaded_algebra = self.experiment.threaded_algebra
        self.common = parse(Common, {"seed": seed, "threads": threads})
        self.backend = selection.default_backend() if backend is None else selection.named_backend(backend)
        self.culprit = f"task {task!r} on backend {self.backend.name!r}"
        self.suppliers = selection.suppliers(self.backend, self.experiment.kernels_for(self.params))
        with blame(self.culprit):
            self.points = self.experiment.points(self.params)
        self.identity: dict[str, Any] = {
            "task": task,
            "params": recorded(self.params),
            "seed": self.common.seed,
            "backend": self.backend.name,
            "kernels": {kernel: supplier.name for kernel, supplier in self.suppliers.items()},
        }
        # A backend made in memory has no files that would show an edit, so each of its jobs is a new request.
        self.in_memory = not registry().is_loaded(self.backend)
        self.nonce = uuid.uuid4().hex if self.in_memory else ""

    @cached_property
    def request(self) -> str:
        """The digest of everything that decides the result. A folder is reused only for the same request."""
        return self._digest(recheck_sources=True)

    def _request_to_record(self, saving: bool) -> str:
        """Return the request for a result. An unsaved one is never reused, so it rereads no file."""
        if saving:
            return self.request
        return "" if self.params.inputs() else self._digest(recheck_sources=False)

    def _digest(self, recheck_sources: bool) -> str:
        found = registry()
        used: list[Record] = [found.task(self.task), self.backend, *self.suppliers.values()]
        used += [found.kernels[name] for name in self.suppliers]
        used += found.models.values()  # The data may name any of them.
        decisive = [
            self.identity,
            self.backend.version,
            provenance.versions(),
            self.nonce,
            sources.digests(used, recheck_sources),
            fingerprint(self.params.inputs()),
        ]
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()

    @property
    def default_folder(self) -> Path:
        return Path("results") / folder_name(self.task, self.request[:8])

    @property
    def command(self) -> str:
        """The command line that repeats this job."""
        words = ["latticebench", "run", self.task, *command_words(self.params, self.given)]
        words += [word for path in registry().files for word in ("--plugin", str(path))]
        return shlex.join([*words, "--backend", self.backend.name, "--seed", str(self.common.seed)])

    def spec(self) -> JobSpec:
        return JobSpec(self.task, self.given, self.backend, self.common.seed, self.nonce, self.request)

    def bare_context(self, saving: bool, progress: Progress | None = None) -> Context:
        """Return a context with the kernels and no data. The parts of a scan need no more."""
        kernels = {name: selection.implementation(backend, name) for name, backend in self.suppliers.items()}
        return Context(
            kernels, self.common.seed, self.common.thread_count, saving, progress=progress or Progress()
        )

    def context(self, saving: bool, progress: Progress | None = None) -> Context:
        """Have the task load its data, and return a context that holds it."""
        context = self.bare_context(saving, progress)
        with blame(self.culprit):
            return replace(context, loaded=self.experiment.load(self.params, context))

    def needs(self, context: Context) -> Needs:
        with blame(self.culprit):
            return self.experiment.needs(self.params, context)

    def run(
        self, out: Path | None, overwrite: bool, progress: Progress, placement: Placement = HERE
    ) -> Result:
        """Return the result: computed in memory, computed into `out`, or found there."""
        if placement.pooled and self.points is None:
            log.warning("This run has no scan to share out, so it runs here. A suite shares out whole runs.")
        if out is None:
            return self._compute(self._prepare(None, progress, placement), placement, None)
        self._protect_data(out)
        if self.in_memory and not overwrite and (out / SUMMARY).exists():
            raise InputError(
                f"{out} holds a different run, as no result is reused for a backend that was made in memory. "
                f"{folder.ADVICE}"
            )
        with folder.writing(out):
            if folder.holds(out, self.request, overwrite):
                log.info("Reusing the finished run in %s.", out)
            else:
                write = partial(self._write, self._prepare(out, progress, placement), placement)
                folder.fill(out, self.request, write, overwrite)
        return load(out)

    def complete(self, out: Path, progress: Progress) -> None:
        """Make sure that a folder of a suite holds this job's result, in place of anything else there."""
        with folder.writing(out):
            if not folder.finished(out, self.request):
                write = partial(self._write, self._prepare(out, progress, HERE), HERE)
                folder.fill(out, self.request, write, overwrite=True, wait=True)

    def run_shard(
        self, out: Path, overwrite: bool, progress: Progress, placement: Placement
    ) -> Result | None:
        """Run one shard's points. The shard that finds every point done builds the result and returns it."""
        assert placement.shard is not None
        self.require_shardable()
        self._protect_data(out)
        with folder.writing(out):
            if folder.finished(out, self.request) or folder.holds(out, self.request, overwrite):
                return load(out)
            if self.points is None and placement.shard[0] > 1:
                log.info("This run has no scan to share out, so shard 1 does all of it.")
                return None
            prepared = self._prepare(out, progress, placement)
            left = 0
            if self.points is not None:
                scan = self._scan(prepared.context, placement)
                try:
                    left = scan.run_shard(folder.workspace(out, self.request), placement.shard)
                except (OSError, LatticebenchError):
                    if not folder.finished(out, self.request):  # Else another run ended, and cleared up.
                        raise
            if left and not folder.finished(out, self.request):
                log.info("Shard %d of %d is done. Points left to the others: %d.", *placement.shard, left)
                return None
            folder.fill(out, self.request, partial(self._write, prepared, placement), overwrite, wait=True)
        return load(out)

    def require_shardable(self) -> None:
        """Refuse to be a shard if the others could not arrive at the same request."""
        if self.in_memory:
            raise InputError(
                f"backend {self.backend.name!r} was made in memory, so shards cannot tell that they run the "
                "same code. Put it in a plugin, or use workers=."
            )

    def _protect_data(self, out: Path) -> None:
        for path in map(path_of, self.params.inputs()):
            if path is not None and path.resolve().parent == out.resolve():
                raise InputError(
                    f"{out} holds this run's data, which its results might replace. Choose another folder."
                )

    def _prepare(self, out: Path | None, progress: Progress, placement: Placement) -> Prepared:
        """Load the data, and refuse a job that cannot fit. This happens once for a run."""
        context = self.context(out is not None, progress)
        needs = self.needs(context)
        if out is None or self.points is None:
            resources.require(needs, out)
            return Prepared(context, resumable=False)
        # A scan in parts is on the disk twice at its end: as the parts, and joined.
        workspace = folder.workspace(out, self.request)
        in_parts = 2 * needs.disk - resources.disk_used(workspace)
        if placement.pooled or placement.shard or any((workspace / folder.PARTS).glob("*")):
            resources.require(needs._replace(disk=in_parts), out)
            return Prepared(context, resumable=True)
        resources.require(needs._replace(disk=in_parts - needs.disk), out)
        if in_parts > resources.disk_free(out):
            log.warning(
                "The disk cannot hold this scan twice, so it runs in one piece, and cannot be resumed."
            )
            return Prepared(context, resumable=False)
        return Prepared(context, resumable=not self.in_memory)

    def _scan(self, context: Context, placement: Placement) -> scans.ScanRunner:
        assert self.points is not None
        return scans.ScanRunner(
            points=self.points,
            context=replace(context, loaded=None),  # A part sees the same here as in a worker.
            culprit=self.culprit,
            backend=self.backend.name,
            common=self.common,
            placement=placement,
            for_workers=lambda: self.spec().run_part,
        )

    def _write(self, prepared: Prepared, placement: Placement, staging: Path) -> None:
        """Compute the result, and save it in the staging folder of this request's workspace."""
        context = replace(prepared.context, folder=staging)
        result = self._compute(prepared._replace(context=context), placement, staging.parent)
        context.progress.begin("Drawing figures")
        with blame(self.culprit):
            save(result, staging)

    def _compile_seconds(self) -> float:
        with blame(self.culprit):
            return self.backend.compile_seconds()

    def _compute(self, prepared: Prepared, placement: Placement, workspace: Path | None) -> Result:
        """Run the scan, if there is one, and then the task."""
        context = prepared.context
        compiled_before = self._compile_seconds()
        began = time.perf_counter()
        earlier_seconds = 0.0
        if self.points is not None:
            scan = self._scan(context, placement)
            if workspace is None:
                scanned = scan.run_in_memory()
            else:
                scanned, earlier_seconds = scan.run_in(workspace, prepared.resumable)
            context = replace(context, scanned=scanned)
        blas_threads = context.threads if self.threaded_algebra else 1
        with blame(self.culprit), resources.blas().limit(limits=blas_threads):
            outcome = self.experiment.run(self.params, context)
        return Result(
            **self.identity,
            **vars(replace(outcome, headline=self.experiment.headline | outcome.headline)),
            request=self._request_to_record(context.saving),
            timing={
                "seconds": earlier_seconds + time.perf_counter() - began,
                "compile_seconds": self._compile_seconds() - compiled_before,
            },
            environment=provenance.environment(self.suppliers.values(), context.threads),
            command=self.command,
            captions=dict(self.experiment.captions),
        )


@overload
def run(task: str, *, shard: None = None, **options: Any) -> Result: ...
@overload
def run(task: str, *, shard: str | tuple[int, int], **options: Any) -> Result | None: ...
def run(
    task: str,
    *,
    backend: str | Backend | None = None,
    seed: int = 0,
    threads: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | tuple[int, int] | None = None,
    **params: Any,
) -> Result | None:
    """Run a task. Its options are keywords, and nothing is written unless `out` names a folder.

    Raises `InputError` or `BackendError`. A check that fails raises nothing: see `Result.checks`.
    A shard returns None while other shards have points left.
    """
    placement = parse(Placement, {"workers": workers, "scheduler": scheduler, "shard": shard})
    job = Job(task, params, backend, seed, threads)
    if placement.shard and out is None:
        raise InputError("shards meet in a folder: give out=")
    with showing_progress(progress) as bar:
        if placement.shard and out is not None:
            return job.run_shard(Path(out), overwrite, bar, placement)
        return job.run(None if out is None else Path(out), overwrite, bar, placement)
