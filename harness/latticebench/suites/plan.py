"""From a suite file to its jobs, every one checked before any runs."""

import hashlib
import itertools
import logging
import math
import os
import shlex
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from latticebench.errors import BackendError, InputError, blame, unknown
from latticebench.execution.job import Job, folder_name
from latticebench.parameters import Common, parse, task_options
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.suites import definition
from latticebench.suites.definition import ALL, Claim, Definition, JobEntry, at_key

MAX_JOBS = 10_000

log = logging.getLogger("latticebench")


def job_folder_name(job: Job) -> str:
    """Return the name of a job's folder, with enough of its request to tell thousands apart."""
    return folder_name(job.task, job.request[:16])


class Group(NamedTuple):
    """One set of parameters, as a job for each backend."""

    name: str
    jobs: list[Job]
    claims: list[Claim]


@dataclass(frozen=True)
class SuitePlan:
    """A suite's jobs, checked and ready to run."""

    path: Path
    definition: Definition
    groups: list[Group]
    common: Common
    unavailable: dict[str, str]
    """The backends that "all" passed over, and why."""

    @property
    def jobs(self) -> dict[str, tuple[str, Job]]:
        """Each job with its name, by its request. So a request that stands twice runs once."""
        return {job.request: (group.name, job) for group in self.groups for job in group.jobs}

    @property
    def request(self) -> str:
        """A digest of the jobs' requests, which ignores their order, names and claims."""
        return hashlib.sha256("".join(sorted(self.jobs)).encode()).hexdigest()

    @property
    def default_folder(self) -> Path:
        return Path("results") / folder_name(self.path.stem, self.request[:8])


def choose_backends(given: Sequence[str | Backend]) -> tuple[list[Backend], dict[str, str]]:
    """Return the backends to run, and the reason for each one that "all" passed over.

    The reference comes first if it is among them, since the others are compared with the first.
    """
    chosen: dict[str, Backend] = {}
    unavailable: dict[str, str] = {}
    for item in given:
        if item != ALL:
            backend = selection.named_backend(item)
            chosen[backend.name] = backend
            continue
        for name in reversed(selection.PREFERENCE):
            if reason := selection.why_unavailable(registry().backends[name]):
                unavailable[name] = reason
            else:
                chosen[name] = registry().backends[name]
    unnamed = sorted(registry().backends.keys() - {*chosen, *selection.PREFERENCE})
    if ALL in given and unnamed:
        wanted = shlex.join(word for name in [ALL, *unnamed] for word in ("--backend", name))
        log.warning("Third-party backends run only when named. To compare them too, pass %s", wanted)
    ordered = sorted(chosen.values(), key=lambda backend: backend.name != selection.REFERENCE)
    return ordered or [selection.default_backend()], unavailable


def find_beside(folder: Path, value: Any) -> Any:
    """Return the full path of a file that is in `folder`. Any other value, such as a number, is kept."""
    if isinstance(value, list):
        return [find_beside(folder, item) for item in value]
    if not isinstance(value, str) or not value:
        return value
    # Unlike pathlib, os.path does not raise on text that is too long or too odd to be a path.
    path = str(folder / os.path.expanduser(value))  # noqa: PTH111
    without_member = path.rpartition(":")[0]  # As in data.npz:spins.
    if os.path.exists(path) or os.path.isfile(without_member):  # noqa: PTH110, PTH113
        return path
    return value


def check_names(path: Path, key: str, entry: JobEntry, known: set[str]) -> None:
    """Refuse a name in a job's `params` or `grid` that is no option, or that stands twice."""
    seen = set() if entry.seed is None else {"seed"}
    for section, names in ("params", entry.params), ("grid", entry.grid):
        for name in names:
            option = name.replace("-", "_")
            with at_key(path, f"{key}.{section}.{name}"):
                if name in ("backend", "backends"):
                    raise InputError("backends are named once, by `backends` at the top of the file")
                if option not in known and name not in known:
                    raise InputError(unknown("option", name, known))
                if option in seen:
                    raise InputError("it is given twice in this job")
            seen.add(option)


def expand_grid(path: Path, key: str, entry: JobEntry) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and the options, with any seed, of each point of an entry's grid."""
    with at_key(path, f"{key}.task"), blame(f"task {entry.task!r}"):
        options = task_options(entry.task, resolve(registry().task(entry.task).experiment).parameters)
    known = {"seed", *(option.name for option in options)}
    check_names(path, key, entry, known)
    files = {option.name for option in options if option.names_files}
    for values in itertools.product(*entry.grid.values()):
        point = dict(zip(entry.grid, values, strict=True))
        given = {}
        for spelling, value in (entry.params | point).items():
            name = spelling if spelling in known else spelling.replace("-", "_")
            given[name] = find_beside(path.resolve().parent, value) if name in files else value
        title = entry.name or entry.task
        if point:
            title += " (" + ", ".join(f"{name} = {value}" for name, value in point.items()) + ")"
        yield title, given


def unused_name(name: str, taken: Container[str]) -> str:
    """Return the name or, if it is taken, the first free one of "name #2", "name #3" and so on."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name} #{number}"
    return candidate


def check_job(job: Job) -> None:
    """Raise now whatever the task would refuse. A backend that cannot load is left to fail its own jobs."""
    _ = job.request  # This reads the data, so it finds a file that is missing.
    with suppress(BackendError):
        job.needs(job.context(saving=True))


def make_plan(
    given: str | os.PathLike[str], backends: Sequence[str | Backend], seed: int | None, threads: int | None
) -> SuitePlan:
    """Read a suite, given by its name or its file, and make its jobs. The arguments overrule the file."""
    path = definition.locate(given)
    suite = definition.read(path)
    common = parse(Common, {"seed": suite.seed if seed is None else seed, "threads": threads})
    if backends:
        chosen, unavailable = choose_backends(backends)
    else:
        with at_key(path, "backends"):
            chosen, unavailable = choose_backends(suite.backends)
    count = len(chosen) * sum(math.prod(map(len, entry.grid.values())) for entry in suite.jobs)
    if count > MAX_JOBS:
        raise InputError(f"{path} has {count:,} jobs, and a suite may have at most {MAX_JOBS:,}")
    groups: dict[str, Group] = {}
    for number, entry in enumerate(suite.jobs, 1):
        key = f"jobs[{number}]"
        for title, options in expand_grid(path, key, entry):
            job_seed = options.pop("seed", common.seed if entry.seed is None else entry.seed)
            with at_key(path, f"{key} ({title})"):
                jobs = [Job(entry.task, options, backend, job_seed, threads) for backend in chosen]
                check_job(jobs[0])
            name = unused_name(title, groups)
            groups[name] = Group(name, jobs, entry.claims)
    return SuitePlan(path, suite, list(groups.values()), common, unavailable)
