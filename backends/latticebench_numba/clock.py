"""How long Numba has spent compiling, and loading what it compiled before."""

from functools import cache
from typing import Any


@cache
def listener() -> Any:
    from numba.core import event

    event.register("numba:compiler_lock", timer := event.TimingListener())
    return timer


def compile_seconds() -> float:
    return listener().duration if listener().done else 0.0
