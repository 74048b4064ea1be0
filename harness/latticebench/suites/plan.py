"""From a suite file to its jobs, every one checked before any runs."""

import hashlib
import itertools
import logging
import math
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from latticebench.errors import BackendError, InputError, blame, unknown
from latticebench.execution.job import Job, folder_name
from latticebench.parameters import Common, parse
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.suites import definition
from latticebench.suites.definition import ALL, Claim, Definition, Entry, at

MAX_JOBS = 10_000

log = logging.getLogger("latticebench")


def home(job: Job) -> str:
    """The name of a job's folder, with enough of its request to tell thousands apart."""
    return folder_name(job.task, job.request[:16])


class Group(NamedTuple):
    """One set of parameters, as a job for each backend."""

    name: str
    jobs: list[Job]
    claims: list[Claim]


@dataclass(frozen=True)
class Plan:
    path: Path
    definition: Definition
    groups: list[Group]
    common: Common
    unavailable: dict[str, str]
    """The backends that "all" passed over, and why."""

    @property
    def jobs(self) -> dict[str, tuple[str, Job]]:
        """By request, with a name. A request that stands twice runs once."""
        return {job.request: (group.name, job) for group in self.groups for job in group.jobs}

    @property
    def request(self) -> str:
        """The same whatever the jobs' order, names and claims."""
        return hashlib.sha256("".join(sorted(self.jobs)).encode()).hexdigest()

    @property
    def default_folder(self) -> Path:
        return Path("results") / folder_name(self.path.stem, self.request[:8])


def choose_backends(given: Sequence[str | Backend]) -> tuple[list[Backend], dict[str, str]]:
    """The reference first, if it is among them, as the others are compared with the first."""
    chosen, unavailable = {}, {}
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
    if ALL in given and (others := sorted(registry().backends.keys() - {*chosen, *selection.PREFERENCE})):
        wanted = shlex.join(word for name in [ALL, *others] for word in ("--backend", name))
        log.warning("Third-party backends run only when named. To compare them too, pass %s", wanted)
    ordered = sorted(chosen.values(), key=lambda backend: backend.name != selection.REFERENCE)
    return ordered or [selection.default_backend()], unavailable


def beside(place: Path, value: Any) -> Any:
    """A file's name, from the suite file's folder. Other values, such as numbers, stay as they are."""
    if isinstance(value, list):
        return [beside(place, item) for item in value]
    if not isinstance(value, str) or not value:
        return value
    whole = place / os.path.expanduser(value)  # noqa: PTH111
    named = os.path.exists(whole) or os.path.isfile(str(whole).rpartition(":")[0])  # noqa: PTH110, PTH113
    return str(whole) if named else value


def expand(path: Path, key: str, entry: Entry) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the options, with any seed, of each point of the grid."""
    with at(path, f"{key}.task"), blame(f"task {entry.task!r}"):
        fields = resolve(registry().task(entry.task).experiment).parameters.options()
    options = {"seed", *(name for name, field in fields.items() if not field.exclude)}
    seen = set() if entry.seed is None else {"seed"}
    for section, names in ("params", entry.params), ("grid", entry.grid):
        for name in names:
            with at(path, f"{key}.{section}.{name}"):
                if name in ("backend", "backends"):
                    raise InputError("backends are named once, by `backends` at the top of the file")
                if (option := name.replace("-", "_")) not in options:
                    raise InputError(unknown("option", name, options))
                if option in seen:
                    raise InputError("it is given twice in this job")
                seen.add(option)
    files = {name for name, field in fields.items() if "FILE" in str(field.json_schema_extra)}
    for values in itertools.product(*entry.grid.values()):
        point = dict(zip(entry.grid, values, strict=True))
        given = {name.replace("-", "_"): value for name, value in (entry.params | point).items()}
        given |= {name: beside(path.resolve().parent, given[name]) for name in files & given.keys()}
        label = ", ".join(f"{name} = {value}" for name, value in point.items())
        yield (entry.name or entry.task) + (f" ({label})" if label else ""), given


def make_plan(
    given: str | os.PathLike[str], backends: Sequence[str | Backend], seed: int | None, threads: int | None
) -> Plan:
    path = definition.locate(given)
    suite = definition.read(path)
    common = parse(Common, {"seed": suite.seed if seed is None else seed, "threads": threads})
    if backends:
        chosen, unavailable = choose_backends(backends)
    else:
        with at(path, "backends"):
            chosen, unavailable = choose_backends(suite.backends)
    count = len(chosen) * sum(math.prod(map(len, entry.grid.values())) for entry in suite.jobs)
    if count > MAX_JOBS:
        raise InputError(f"{path} has {count:,} jobs, and a suite may have at most {MAX_JOBS:,}")
    groups: dict[str, Group] = {}
    for number, entry in enumerate(suite.jobs, 1):
        for name, options in expand(path, key := f"jobs[{number}]", entry):
            own = options.pop("seed", common.seed if entry.seed is None else entry.seed)
            with at(path, f"{key} ({name})"):
                jobs = [Job(entry.task, options, backend, own, threads) for backend in chosen]
                rehearse(jobs[0])
            numbered = (f"{name} #{n}" for n in itertools.count(2))
            name = next(free for free in itertools.chain([name], numbered) if free not in groups)
            groups[name] = Group(name, jobs, entry.claims)
    return Plan(path, suite, list(groups.values()), common, unavailable)


def rehearse(job: Job) -> None:
    """Meet the task's own refusals now. A backend that cannot load is left to fail its own jobs."""
    _ = job.request
    with suppress(BackendError):
        experiment = type(job.experiment)()  # A task may keep the data that it reads here.
        with blame(job.culprit):
            experiment.needs(job.params, job.context(saving=True))
