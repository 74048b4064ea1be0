"""The form in which a kernel contract states what to time."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

Timed = Callable[[int], float]
"""Does so many rounds of work, and returns the amount done, in its workload's unit.

Backends differ a thousandfold in speed, so each is given as many rounds as make a call worth timing.
"""

INDEPENDENT = "independent samples"


@dataclass(frozen=True)
class Workload:
    """One piece of work that `bench` and the asv suite time on every backend."""

    family: str
    """What is done. The workloads of a family differ in size, and make one curve of a scaling plot."""
    size: int
    """The side of the lattice."""
    prepare: Callable[[Any, int], Timed]
    """Given a kernel and a thread count, returns the call to time."""
    unit: str = "updates"
    use: Literal["tracked", "bench", "device"] = "tracked"
    """A tracked one is in the asv suite as well as in `bench`. One that is sized to fill a device runs
    only on backends that have a `synchronize`."""

    @property
    def name(self) -> str:
        return f"{self.family}, L = {self.size}"

    @property
    def version(self) -> str:
        return version_of(self.prepare, self.unit)


def version_of(function: Callable[..., Any], *more: object) -> str:
    """Return a digest of a function's code and bound arguments. Its layout and comments do not count."""
    while isinstance(function, partial):
        more = (*function.args, function.keywords, *more)
        function = function.func
    code = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    return hashlib.sha256(repr([code, more]).encode()).hexdigest()[:16]


def stepped(advance: Callable[[int], object], amount: float) -> Timed:
    """Time a call that takes a number of steps, each of which does this amount of work."""

    def call(rounds: int) -> float:
        advance(rounds)
        return rounds * amount

    return call


def repeated(once: Callable[[], object], amount: float) -> Timed:
    """Time a call that does this amount of work each time."""

    def repeat(rounds: int) -> None:
        for _ in range(rounds):
            once()

    return stepped(repeat, amount)
