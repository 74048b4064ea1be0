"""Running one task on one backend."""

import hashlib
import json
import logging
import os
import re
import shlex
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, overload

from latticebench.data.identity import fingerprint, path_of
from latticebench.errors import BackendError, InputError, LatticebenchError, blame
from latticebench.execution import resources, revisions
from latticebench.execution.resources import blas
from latticebench.execution.scans import Scan
from latticebench.execution.spread import Spread
from latticebench.experiment import Context, Experiment, Needs
from latticebench.parameters import Common, parse
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.progress import Progress, showing_progress
from latticebench.results import folder, provenance
from latticebench.results.result import Result, load, save

HERE = Spread()

log = logging.getLogger("latticebench")


def folder_name(name: str, digest: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:60].lstrip(".-") + f"-{digest}"


class Order(NamedTuple):
    """A job, as it is sent to another process."""

    task: str
    params: dict[str, Any]
    backend: Any
    seed: int
    threads: int
    request: str
    draft: str

    def job(self) -> "Job":
        log.disabled = True  # The sender has given these notices.
        try:
            job = Job(self.task, self.params, self.backend, self.seed, self.threads)
        finally:
            log.disabled = False
        job.draft = self.draft  # A copy of an object need not look like the original.
        if job.request != self.request:
            raise BackendError("the worker has other versions of latticebench or a plugin, or other data")
        return job


class Job:
    """A request that has been checked, with its backend chosen."""

    def __init__(
        self,
        task: str,
        params: Mapping[str, Any],
        backend: str | Backend | None,
        seed: int,
        threads: int | None,
    ) -> None:
        self.task, self.given = task, dict(params)
        with blame(f"task {task!r}"):
            self.experiment: Experiment = resolve(registry().task(task).experiment)()
        self.threaded_algebra = self.experiment.threaded_algebra
        self.params = parse(self.experiment.parameters, params)
        self.common = parse(Common, {"seed": seed, "threads": threads})
        self.backend = selection.default_backend() if backend is None else selection.named_backend(backend)
        self.culprit = f"task {task!r} on backend {self.backend.name!r}"
        self.suppliers = selection.suppliers(self.backend, self.experiment.kernels_for(self.params))
        with blame(self.culprit):
            self.points = self.experiment.points(self.params)
        self.identity: dict[str, Any] = {
            "task": task,
            "params": self.params.model_dump(mode="json"),
            "seed": self.common.seed,
            "backend": self.backend.name,
            "kernels": {kernel: supplier.name for kernel, supplier in self.suppliers.items()},
        }

    @property
    def listed(self) -> bool:
        """Whether another process can find the backend by its name."""
        return any(item is self.backend for item in registry().loaded)

    @cached_property
    def draft(self) -> str:
        """What marks a change in a backend that was made in this process."""
        return "" if self.listed else revisions.in_memory(self.backend.kernels)

    @cached_property
    def request(self) -> str:
        kernels = [k for k in self.backend.kernels.values() if self.listed or isinstance(k, str)]
        decisive = [
            self.identity,
            self.backend.version,
            provenance.versions(),
            self.draft,
            revisions.on_disk([registry().task(self.task).experiment, *kernels]),
            fingerprint(self.params.inputs()),
        ]
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()

    @property
    def default_folder(self) -> Path:
        return Path("results") / folder_name(self.task, self.request[:8])

    @property
    def command(self) -> str:
        words, recorded = ["latticebench", "run", self.task], self.identity["params"]
        for name, given in self.given.items():
            flag = "--" + name.replace("_", "-")
            value = given if isinstance(given, str) else recorded.get(name, "<function>")
            if given is None or value is False:
                continue
            if value is True:
                words.append(flag)
            elif isinstance(value, list) and any(isinstance(item, str) for item in value):
                words += [word for item in value for word in (flag, str(item))]
            else:
                words += [flag, ",".join(map(str, value)) if isinstance(value, list) else str(value)]
        words += [word for path in registry().files for word in ("--plugin", str(path))]
        return shlex.join([*words, "--backend", self.backend.name, "--seed", str(self.common.seed)])

    def order(self, threads: int) -> Order:
        backend = self.backend.name if self.listed else self.backend
        return Order(self.task, self.given, backend, self.common.seed, threads, self.request, self.draft)

    def context(self, saving: bool, progress: Progress | None = None) -> Context:
        kernels = {name: selection.implementation(backend, name) for name, backend in self.suppliers.items()}
        context = Context(
            kernels, self.common.seed, self.common.thread_count, saving, progress=progress or Progress()
        )
        with blame(self.culprit):
            return replace(context, loaded=self.experiment.load(self.params, context))

    def needs(self, context: Context) -> Needs:
        with blame(self.culprit):
            return self.experiment.needs(self.params, context)

    def run(self, out: Path | None, overwrite: bool, progress: Progress, spread: Spread = HERE) -> Result:
        if spread.pooled and self.points is None:
            log.warning("This run has no scan to share out, so it runs here. A suite shares out whole runs.")
        if out is None:
            return self._compute(self._prepare(None, progress), spread, None)
        self._protect_data(out)
        with folder.writing(out):
            if folder.holds(out, self.request, overwrite):
                log.info("Reusing the finished run in %s.", out)
            else:
                self.fill(out, self._writer(out, progress, spread), overwrite)
        return load(out)

    def complete(self, out: Path, progress: Progress, spread: Spread = HERE, overwrite: bool = False) -> None:
        """Like `run`, but it waits its turn at the folder, and never repeats this request's finished run."""
        with folder.writing(out):
            if not folder.finished(out, self.request):
                self.fill(out, self._writer(out, progress, spread), overwrite, patient=True)

    def run_shard(self, out: Path, overwrite: bool, progress: Progress, spread: Spread) -> Result | None:
        """One shard's share. The shard that finds every point done builds the result."""
        assert spread.shard is not None
        self._protect_data(out)
        left = 0
        with folder.writing(out):
            if not folder.finished(out, self.request) and not folder.holds(out, self.request, overwrite):
                if self.points is not None:
                    work = folder.workspace(out, self.request)
                    scan = Scan(self, self.points, self._prepare(out, progress), spread, work)
                    try:
                        left = scan.run_shard()
                    except (OSError, LatticebenchError):
                        if not folder.finished(out, self.request):  # Another run ended, and cleared up.
                            raise
                elif spread.shard[0] > 1:
                    log.info("This run has no scan to share out, so shard 1 does all of it.")
                    return None
        if left and not folder.finished(out, self.request):
            log.info("Shard %d of %d is done. Points left to the others: %d.", *spread.shard, left)
            return None
        self.complete(out, progress, spread, overwrite)
        return load(out)

    def fill(self, out: Path, write: Callable[[Path], None], overwrite: bool, patient: bool = False) -> None:
        """Have `write` build the result in a folder of its own, and then move it into `out`."""
        with folder.locked(out, wait=patient):
            # Another run may have finished here since the first look.
            if (patient and folder.finished(out, self.request)) or folder.holds(out, self.request, overwrite):
                return
            if overwrite:
                folder.clear(out / folder.UNFINISHED, keep=folder.workspace(out, self.request).name)
            if not folder.publish(out, self.request):
                with folder.staged(out, self.request) as staging:
                    write(staging)
                folder.publish(out, self.request)

    def _writer(self, out: Path, progress: Progress, spread: Spread) -> Callable[[Path], None]:
        context = self._prepare(out, progress)

        def write(staging: Path) -> None:
            result = self._compute(replace(context, folder=staging), spread, staging.parent)
            progress.begin("Drawing figures")
            with blame(self.culprit):
                save(result, staging)

        return write

    def _protect_data(self, out: Path) -> None:
        if any(
            path and path.resolve().parent == out.resolve() for path in map(path_of, self.params.inputs())
        ):
            raise InputError(
                f"{out} holds this run's data, which its results might replace. Choose another folder."
            )

    def _prepare(self, out: Path | None, progress: Progress) -> Context:
        context = self.context(out is not None, progress)
        needs, kept = self.needs(context), 0
        if out is not None:
            with suppress(OSError):
                kept = resources.disk_used(folder.workspace(out, self.request))
        resources.require(needs._replace(disk=needs.disk - kept), out)
        return context

    def _compile_seconds(self) -> float:
        with blame(self.culprit):
            return self.backend.compile_seconds()

    def _compute(self, context: Context, spread: Spread, work: Path | None) -> Result:
        compiled, began, earlier = self._compile_seconds(), time.perf_counter(), 0.0
        if self.points is not None:
            sampled, earlier = Scan(self, self.points, context, spread, work).run()
            context = replace(context, scanned=(self.points.params, sampled))
        with blame(self.culprit), blas().limit(limits=context.threads if self.threaded_algebra else 1):
            outcome = self.experiment.run(self.params, context)
        return Result(
            **self.identity,
            **vars(outcome),
            request=self.request if context.saving or not self.params.inputs() else "",
            timing={
                "seconds": earlier + time.perf_counter() - began,
                "compile_seconds": self._compile_seconds() - compiled,
            },
            environment=provenance.environment(self.suppliers.values(), context.threads),
            command=self.command,
            captions=dict(self.experiment.captions),
            headline=dict(self.experiment.headline),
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
    spread = parse(Spread, {"workers": workers, "scheduler": scheduler, "shard": shard})
    job = Job(task, params, backend, seed, threads)
    if spread.shard and out is None:
        raise InputError("shards meet in a folder: give out=")
    with showing_progress(progress) as bar:
        if spread.shard and out is not None:
            return job.run_shard(Path(out), overwrite, bar, spread)
        return job.run(None if out is None else Path(out), overwrite, bar, spread)
