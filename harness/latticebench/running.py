"""Running one task on one backend."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from latticebench import folder, provenance, resources, selection
from latticebench.data.identity import fingerprint, path_of
from latticebench.errors import InputError, blame
from latticebench.experiment import Context, Experiment
from latticebench.extension import resolve
from latticebench.parameters import Common, parse
from latticebench.plugins import registry
from latticebench.progress import Progress, showing_progress
from latticebench.result import Result, load, save

log = logging.getLogger("latticebench")


@cache
def blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()


class Job:
    """A request that has been checked, with its backend chosen."""

    def __init__(
        self, task: str, params: Mapping[str, Any], backend: str | None, seed: int, threads: int | None
    ) -> None:
        self.task = task
        with blame(f"task {task!r}"):
            self.experiment: Experiment = resolve(registry().task(task).experiment)()
        self.params = parse(self.experiment.parameters, params)
        self.common = parse(Common, {"seed": seed, "threads": threads})
        self.backend = selection.default_backend() if backend is None else selection.named_backend(backend)
        self.suppliers = selection.suppliers(self.backend, self.experiment.kernels_for(self.params))
        self.identity: dict[str, Any] = {
            "task": task,
            "params": self.params.model_dump(mode="json"),
            "seed": self.common.seed,
            "backend": self.backend.name,
            "kernels": {kernel: supplier.name for kernel, supplier in self.suppliers.items()},
        }

    @cached_property
    def request(self) -> str:
        decisive = [
            self.identity,
            self.backend.version,
            provenance.versions(),
            fingerprint(self.params.inputs()),
        ]
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()

    @property
    def default_folder(self) -> Path:
        return Path("results") / f"{self.task}-{self.request[:8]}"

    def run(self, out: Path | None, overwrite: bool, progress: Progress) -> Result:
        if out is None:
            return self._compute(self._prepare(None, progress))
        if any(
            path and path.resolve().parent == out.resolve() for path in map(path_of, self.params.inputs())
        ):
            raise InputError(
                f"{out} holds this run's data, which its results might replace. Choose another folder."
            )
        try:
            if not folder.holds(out, self.request, overwrite):
                context = self._prepare(out, progress)
                with folder.locked(out):
                    # Another run may have finished here since the first look.
                    if not folder.holds(out, self.request, overwrite):
                        with folder.staged(out) as staging:
                            result = self._compute(replace(context, folder=staging))
                            progress.begin("Drawing figures")
                            save(result, staging)
            else:
                log.info("Reusing the finished run in %s.", out)
        except OSError as error:
            raise InputError(f"cannot write to {out}: {error.strerror or error}") from error
        return load(out)

    def _prepare(self, out: Path | None, progress: Progress) -> Context:
        kernels = {name: selection.implementation(backend, name) for name, backend in self.suppliers.items()}
        context = Context(kernels, self.common.seed, self.common.workers, out is not None, progress=progress)
        with blame(f"task {self.task!r} on backend {self.backend.name!r}"):
            needs = self.experiment.needs(self.params, context)
        resources.require(needs, out)
        return context

    def _compute(self, context: Context) -> Result:
        began = time.perf_counter()
        with (
            blame(f"task {self.task!r} on backend {self.backend.name!r}"),
            blas().limit(limits=context.threads),
        ):
            outcome = self.experiment.run(self.params, context)
        return Result(
            **self.identity,
            **vars(outcome),
            request=self.request if context.saving or not self.params.inputs() else "",
            timing={"seconds": time.perf_counter() - began},
            environment=provenance.environment(self.suppliers.values(), context.threads),
        )


def run(
    task: str,
    *,
    backend: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **params: Any,
) -> Result:
    """Run a task. Its options are keywords, and nothing is written unless `out` names a folder.

    Raises `InputError` or `BackendError`. A check that fails raises nothing: see `Result.checks`.
    """
    job = Job(task, params, backend, seed, threads)
    with showing_progress(progress) as bar:
        return job.run(None if out is None else Path(out), overwrite, bar)
