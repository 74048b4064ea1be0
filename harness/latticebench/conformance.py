"""The forms in which a kernel contract states its conformance cases."""

import sysconfig
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from traceback import extract_tb
from typing import Any

from latticebench.checks import Check, Status, overall
from latticebench.errors import ContractError, LatticebenchError, UnsupportedError, describe


@dataclass(frozen=True)
class Trial:
    """One backend's kernel, put to one case."""

    kernel: Any
    reference: Any
    """The kernel whose bits it promises to match, or None."""
    seed: int
    threads: int
    alarm: float
    """This case's share of the run's false-alarm rate."""


@dataclass(frozen=True)
class Case:
    """One test that every backend of a kernel must pass."""

    name: str
    run: Callable[[Trial], Check]
    """The name of the check that it returns is replaced by the case's."""


class CombinedCheck(Check):
    """One check that stands for its `parts`. They are there for calibration, and are never saved."""

    parts: tuple[Check, ...] = ()


def place(frames: Iterable[tuple[str, Any, str]]) -> str:
    """Say where in a stack of (file, line, function), outermost first, a plugin's author should look.

    That is the innermost line outside any library, or else the first in an installed package.
    """
    libraries = [Path(__file__).parent, Path(sysconfig.get_path("stdlib"))]
    installed, own = [], []
    for frame in frames:
        path = Path(frame[0])
        if "site-packages" in path.parts and not path.is_relative_to(libraries[0]):
            installed.append(frame)
        elif not (frame[0].startswith("<frozen") or any(map(path.is_relative_to, libraries))):
            own.append(frame)
    if not (own or installed):
        return ""
    file, line, name = own[-1] if own else installed[0]
    return f" in {name} ({file}, line {line})"


def located(error: BaseException) -> str:
    """Describe an error, with the line of the plugin on which it arose."""
    cause = error.__cause__ if isinstance(error, LatticebenchError) and error.__cause__ else error
    frames = [] if isinstance(cause, LatticebenchError) else extract_tb(cause.__traceback__)
    where = place((frame.filename, frame.lineno, frame.name) for frame in frames)
    return f"{describe(error)},{where}" if where else describe(error)


def judge(case: Case, prepare: Callable[[], Trial]) -> Check:
    """Run a case. Breaking the contract is a failure, and any other exception an error."""
    try:
        return replace(case.run(prepare()), name=case.name)
    except UnsupportedError as error:
        return Check(case.name, Status.INCONCLUSIVE, f"it declined what this case needs: {error}")
    except Exception as error:
        broken = isinstance(error, ContractError) or isinstance(error.__cause__, ContractError)
        return Check(case.name, Status.FAIL if broken else Status.ERROR, located(error))


def first_fault(faults: Iterator[str], passed: str) -> Check:
    """Fail with the first of these faults, or pass with this detail if there is none."""
    fault = next(faults, None)
    return Check("", Status.FAIL, fault) if fault else Check("", Status.PASS, passed)


def combined(checks: list[Check]) -> Check:
    """Combine checks into one, which has the worst status and, among those, the least p-value."""
    status = overall(checks)
    tested = [check for check in checks if check.status == status]
    worst = min(tested, key=lambda check: 2 if check.p_value is None else check.p_value)
    lead = f"{len(checks)} checks; the furthest is " if status == Status.PASS else ""
    whole = CombinedCheck(worst.name, status, f"{lead}{worst.name}: {worst.detail}", worst.p_value)
    whole.parts = tuple(checks)
    return whole
