"""Putting backends to every kernel's conformance cases."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import Field

from latticebench.checks import EXIT_CODES, FALSE_ALARM_RATE, Check, Status, overall
from latticebench.errors import InputError, blame, unknown
from latticebench.parameters import Common, parse
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.progress import showing_progress
from latticebench.results import provenance
from latticebench.validation.dispatch import Done, Job, Settings, in_workers, perform

TIMEOUTS = {"quick": 120.0, "full": 600.0}
PROBLEMS = (Status.FAIL, Status.ERROR, Status.INCONCLUSIVE)


class Options(Common):
    level: Literal["quick", "full"] = "quick"
    timeout: float | None = Field(default=None, gt=0, le=10**6)


@dataclass(frozen=True)
class Finding(Check):
    """The check that one case made of one backend."""

    kernel: str = ""
    seconds: float = 0.0
    printed: str = ""
    """The start of what the backend wrote to stdout."""
    reproduce: str = ""
    """For a problem, the command or call that shows it again."""

    def __str__(self) -> str:
        chance = "" if self.p_value is None else f" (p = {self.p_value:.1g})"
        again = f"\n  To reproduce: {self.reproduce}" * bool(self.reproduce)
        return f'kernel {self.kernel}, case "{self.name}"\n  {self.detail}{chance}{again}'


@dataclass(frozen=True)
class Validation:
    level: str
    seed: int
    checks: dict[str, list[Finding]]
    """For each backend, the same cases in the same order."""
    environment: dict[str, Any]

    @property
    def verdicts(self) -> dict[str, Status]:
        return {
            backend: Status.UNAVAILABLE if checks[0].status == Status.UNAVAILABLE else overall(checks)
            for backend, checks in self.checks.items()
        }

    @property
    def status(self) -> Status:
        """The gravest verdict, so one backend's pass never covers for another that faced no check."""
        return overall(Check(*verdict) for verdict in self.verdicts.items())

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def summary(self) -> dict[str, Any]:
        rows = [
            {"backend": name, **asdict(check)} for name, checks in self.checks.items() for check in checks
        ]
        head = {"level": self.level, "seed": self.seed, "status": self.status, "backends": self.verdicts}
        return {**head, "checks": rows, "environment": self.environment}


def several(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple | set) else [given]


def case_names(level: str) -> dict[str, list[str]]:
    """For each kernel, its cases in order."""
    names = {}
    for name, kernel in registry().kernels.items():
        with blame(f"the cases of kernel {name!r}"):
            names[name] = [case.name for case in resolve(kernel.cases)(level)]
    return names


def chosen_cases(names: dict[str, list[str]], kernels: list[str], texts: list[str]) -> list[tuple[str, int]]:
    """Each as its kernel and number. A text picks the case of that name, or else those that contain it."""
    for kernel in kernels:
        if kernel not in names:
            raise InputError(unknown("kernel", kernel, names))
    every = {(k, n): name for k in names if k in (kernels or names) for n, name in enumerate(names[k])}
    picked = set()
    for text in texts:
        matches = [key for key, name in every.items() if name == text]
        if not (
            matches := matches or [key for key, name in every.items() if str(text).lower() in name.lower()]
        ):
            raise InputError(unknown("case", text, every.values()))
        picked.update(matches)
    return [key for key in every if key in picked or not texts]


def reproducer(backend: Backend, kernel: str, case: str, options: Options, timeout: float | None) -> str:
    settings = {"kernel": kernel, "case": case, "level": options.level, "seed": options.seed}
    settings |= {"threads": options.thread_count} | ({"timeout": timeout} if timeout else {})
    if not any(backend is loaded for loaded in registry().loaded):
        return f"latticebench.validate(backend, {', '.join(f'{k}={v!r}' for k, v in settings.items())})"
    pairs = [*(("plugin", path) for path in registry().files), ("backend", backend.name), *settings.items()]
    return shlex.join(["latticebench", "validate", *(str(x) for k, v in pairs for x in (f"--{k}", v))])


def candidates(given: Iterable[str | Backend]) -> list[Backend]:
    backends: dict[str, Backend] = {}
    for backend in map(selection.named_backend, given):
        if backends.setdefault(backend.name, backend) is not backend:
            raise InputError(f"two backends are named {backend.name!r}")
    return list((backends or registry().backends).values())


def validate(
    backend: str | Backend | Sequence[str | Backend] | None = None,
    *,
    level: str = "quick",
    kernel: str | Sequence[str] | None = None,
    case: str | Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    timeout: float | None = None,
    isolate: bool = True,
    progress: bool = False,
) -> Validation:
    """Check the given backends, or all of them, against the reference and against exact answers.

    `kernel` and `case` pick some of the cases, and change the verdict of none. A backend has hung if no
    call of it returns for `timeout` seconds. With `isolate=False` it runs in this process, unwatched.
    """
    options = parse(Options, {"level": level, "seed": seed, "threads": threads, "timeout": timeout})
    backends, names = candidates(several(backend)), case_names(level)
    rows = chosen_cases(names, several(kernel), several(case))
    reasons = {candidate.name: selection.why_unavailable(candidate) for candidate in backends}
    available = sum(not reason for reason in reasons.values())
    outcomes: dict[tuple[str, str, int], Done] = {}
    jobs = []
    for candidate in backends:
        tests = available * sum(len(names.get(supplied, ())) for supplied in candidate.kernels)
        settings = Settings(level, options.seed, options.thread_count, FALSE_ALARM_RATE / max(tests, 1))
        for name, number in rows:
            if reason := reasons[candidate.name]:
                outcomes[candidate.name, name, number] = Done(Check("", Status.UNAVAILABLE, reason))
            elif name in candidate.kernels:
                jobs.append(Job(candidate, registry().kernels[name], number, settings))
            else:
                absent = Check("", Status.UNSUPPORTED, f"it has no {name} kernel")
                outcomes[candidate.name, name, number] = Done(absent)
    patience = options.timeout or TIMEOUTS[level]
    with showing_progress(progress) as bar:
        bar.begin("Validating", len(jobs))
        for n, done in (
            in_workers(jobs, options.thread_count, patience) if isolate else enumerate(map(perform, jobs))
        ):
            outcomes[jobs[n].backend.name, jobs[n].kernel.name, jobs[n].number] = done
            bar.advance(1)

    def finding(candidate: Backend, name: str, number: int) -> Finding:
        done, title = outcomes[candidate.name, name, number], names[name][number]
        check, problem = done.check, done.check.status in PROBLEMS
        again = reproducer(candidate, name, title, options, options.timeout) if problem else ""
        return Finding(
            title, check.status, check.detail, check.p_value, name, done.seconds, done.printed, again
        )

    checks = {candidate.name: [finding(candidate, *row) for row in rows] for candidate in backends}
    facts = {name: fact for done in outcomes.values() for name, fact in done.facts.items()}
    environment = provenance.environment([], options.thread_count) | {"backends": dict(sorted(facts.items()))}
    return Validation(level, options.seed, checks, environment)
