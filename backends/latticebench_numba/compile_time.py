"""How long Numba has spent compiling, and loading what it compiled before."""

from functools import cache
from typing import Any


@cache
def listener() -> Any:
    """Start the timer on the first call, and return it."""
    from numba.core import event

    timer = event.TimingListener()
    event.register("numba:compiler_lock", timer)
    return timer


def compile_seconds() -> float:
    return listener().duration if listener().done else 0.0
