"""Choosing the cases of a validation, running them, and gathering the verdicts."""

import shlex
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import Field

from latticebench.checks import EXIT_CODES, FALSE_ALARM_RATE, PROBLEMS, Check, Status, overall
from latticebench.errors import InputError, blame, unknown
from latticebench.parameters import Common, parse
from latticebench.plugins import selection
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry
from latticebench.progress import showing_progress
from latticebench.results import provenance
from latticebench.validation.dispatch import CaseOutcome, CaseRun, run_case, run_in_workers

TIMEOUTS = {"quick": 120.0, "full": 600.0}


class ValidateOptions(Common):
    """The options of `validate` that need checking."""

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
        again = f"\n  To reproduce: {self.reproduce}" if self.reproduce else ""
        return f'kernel {self.kernel}, case "{self.name}"\n  {self.detail}{chance}{again}'


@dataclass(frozen=True)
class Validation:
    """The findings of `validate`."""

    level: str
    seed: int
    checks: dict[str, list[Finding]]
    """For each backend, the same cases in the same order."""
    environment: dict[str, Any]

    @property
    def verdicts(self) -> dict[str, Status]:
        """Each backend's status over all its cases."""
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
        """Return what `validate --json` prints."""
        rows = [
            {"backend": name, **asdict(check)} for name, checks in self.checks.items() for check in checks
        ]
        head = {"level": self.level, "seed": self.seed, "status": self.status, "backends": self.verdicts}
        return {**head, "checks": rows, "environment": self.environment}


def one_or_several(given: Any) -> list[Any]:
    """Read an argument that may be None, one value or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | set) else [given]


def case_names(level: str) -> dict[str, list[str]]:
    """Return the names of each kernel's cases, in order."""
    names = {}
    for name, kernel in registry().kernels.items():
        with blame(f"the cases of kernel {name!r}"):
            names[name] = [case.name for case in resolve(kernel.cases)(level)]
    return names


def chosen_cases(names: dict[str, list[str]], kernels: list[str], texts: list[str]) -> list[tuple[str, int]]:
    """Return the kernel and number of each case that is asked for.

    A text picks the case of that name, or else those whose names contain it.
    """
    for kernel in kernels:
        if kernel not in names:
            raise InputError(unknown("kernel", kernel, names))
    every = {
        (kernel, number): name
        for kernel in names
        if kernel in kernels or not kernels
        for number, name in enumerate(names[kernel])
    }
    picked = set()
    for text in texts:
        exact = [key for key, name in every.items() if name == text]
        containing = [key for key, name in every.items() if str(text).lower() in name.lower()]
        if not containing:
            raise InputError(unknown("case", text, every.values()))
        picked.update(exact or containing)
    return [key for key in every if key in picked or not texts]


def reproducer(backend: Backend, kernel: str, case: str, options: ValidateOptions) -> str:
    """Return the command that runs one case again or, for a backend made in memory, the Python call."""
    settings: dict[str, object] = {
        "kernel": kernel,
        "case": case,
        "level": options.level,
        "seed": options.seed,
        "threads": options.thread_count,
    }
    if options.timeout:
        settings["timeout"] = options.timeout
    if not registry().is_loaded(backend):
        keywords = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        return f"latticebench.validate(backend, {keywords})"
    return command_line("validate", [("backend", backend.name), *settings.items()])


def command_line(command: str, options: Iterable[tuple[str, object]]) -> str:
    """Write out a command with these options and their values, after the plugin files that are loaded."""
    words = ["latticebench", command]
    for name, value in [*(("plugin", path) for path in registry().files), *options]:
        words += [f"--{name}", str(value)]
    return shlex.join(words)


def candidates(given: Iterable[str | Backend]) -> list[Backend]:
    """Return the backends that are given, each once, or else all that are registered."""
    backends: dict[str, Backend] = {}
    for backend in map(selection.named_backend, given):
        if backends.setdefault(backend.name, backend) is not backend:
            raise InputError(f"two backends are named {backend.name!r}")
    return list((backends or registry().backends).values())


def run_cases(
    backends: dict[str, Backend], runs: list[CaseRun], options: ValidateOptions, isolate: bool
) -> Generator[tuple[CaseRun, CaseOutcome], None, None]:
    """Yield each run with its outcome, from workers or from this process."""
    if isolate:
        timeout = options.timeout or TIMEOUTS[options.level]
        yield from run_in_workers(backends, runs, options.thread_count, timeout)
    else:
        for run in runs:
            yield run, run_case(backends[run.backend], run)


def finding(
    backend: Backend, kernel: str, case: str, outcome: CaseOutcome, options: ValidateOptions
) -> Finding:
    """Give the outcome of a case its name and, if it is a problem, the way to show it again."""
    check = outcome.check
    again = reproducer(backend, kernel, case, options) if check.status in PROBLEMS else ""
    return Finding(
        case, check.status, check.detail, check.p_value, kernel, outcome.seconds, outcome.printed, again
    )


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
    options = parse(ValidateOptions, {"level": level, "seed": seed, "threads": threads, "timeout": timeout})
    backends = {candidate.name: candidate for candidate in candidates(one_or_several(backend))}
    names = case_names(level)
    cases = chosen_cases(names, one_or_several(kernel), one_or_several(case))
    unavailable = {name: selection.why_unavailable(candidate) for name, candidate in backends.items()}
    available = sum(not reason for reason in unavailable.values())

    outcomes: dict[tuple[str, str, int], CaseOutcome] = {}
    runs = []
    for name, candidate in backends.items():
        # The false-alarm rate is divided among all of a backend's cases, whichever of them are chosen.
        tests = available * sum(len(names.get(supplied, ())) for supplied in candidate.kernels)
        alarm = FALSE_ALARM_RATE / max(tests, 1)
        reason = unavailable[name]
        for kernel_name, number in cases:
            if reason:
                outcomes[name, kernel_name, number] = CaseOutcome(Check("", Status.UNAVAILABLE, reason))
            elif kernel_name not in candidate.kernels:
                absent = Check("", Status.UNSUPPORTED, f"it has no {kernel_name} kernel")
                outcomes[name, kernel_name, number] = CaseOutcome(absent)
            else:
                runs.append(
                    CaseRun(name, kernel_name, number, level, options.seed, options.thread_count, alarm)
                )

    environments: dict[str, Any] = {}
    with showing_progress(progress) as bar, closing(run_cases(backends, runs, options, isolate)) as finished:
        bar.begin("Validating", len(runs))
        for run, outcome in finished:
            outcomes[run.backend, run.kernel, run.number] = outcome
            environments |= outcome.environment
            bar.advance(1)

    checks: dict[str, list[Finding]] = {name: [] for name in backends}
    for name, candidate in backends.items():
        for kernel_name, number in cases:
            outcome = outcomes[name, kernel_name, number]
            checks[name].append(finding(candidate, kernel_name, names[kernel_name][number], outcome, options))
    environment = provenance.environment([], options.thread_count)
    environment["backends"] = dict(sorted(environments.items()))
    return Validation(level, options.seed, checks, environment)
