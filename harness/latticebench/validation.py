"""Putting backends to every kernel's conformance cases."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

from latticebench import provenance, selection
from latticebench.checks import EXIT_CODES, FALSE_ALARM_RATE, Check, Status, overall
from latticebench.conformance import judge
from latticebench.extension import resolve
from latticebench.parameters import Common, parse
from latticebench.plugins import registry
from latticebench.progress import showing_progress


class Options(Common):
    level: Literal["quick", "full"] = "quick"


@dataclass(frozen=True)
class Validation:
    level: str
    seed: int
    checks: dict[str, list[Check]]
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
        return overall(check for checks in self.checks.values() for check in checks)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def summary(self) -> dict[str, Any]:
        rows = [
            {"backend": name, **asdict(check)} for name, checks in self.checks.items() for check in checks
        ]
        head = {"level": self.level, "seed": self.seed, "status": self.status, "backends": self.verdicts}
        return {**head, "checks": rows, "environment": self.environment}


def validate(
    backend: str | Sequence[str] | None = None,
    *,
    level: str = "quick",
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Validation:
    """Check the named backends, or all of them, against the reference and against exact answers."""
    options = parse(Options, {"level": level, "seed": seed, "threads": threads})
    names = dict.fromkeys([backend] if isinstance(backend, str) else backend or ())
    backends = [selection.named_backend(name) for name in names] or list(registry().backends.values())
    cases = [
        (name, case) for name, kernel in registry().kernels.items() for case in resolve(kernel.cases)(level)
    ]
    alarm = FALSE_ALARM_RATE / (len(cases) * len(backends))
    checks: dict[str, list[Check]] = {}
    with showing_progress(progress) as bar:
        for candidate in backends:
            reason = selection.why_unavailable(candidate)
            column = checks[candidate.name] = []
            bar.begin(f"Validating {candidate.name}", len(cases))
            for kernel, case in cases:
                if reason:
                    column.append(Check(case.name, Status.UNAVAILABLE, reason))
                elif kernel not in candidate.kernels:
                    column.append(Check(case.name, Status.UNSUPPORTED, f"it has no {kernel} kernel"))
                else:
                    trial = partial(selection.trial, candidate, kernel, options.seed, options.workers, alarm)
                    column.append(judge(case, trial))
                bar.advance(1)
    ran = [b for b in backends if any(check.status == Status.PASS for check in checks[b.name])]
    return Validation(level, options.seed, checks, provenance.environment(ran, options.workers))
