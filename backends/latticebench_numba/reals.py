"""16 float32 in one vector, beside the words of `simd`. They take + - * / with each other or a number."""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from latticebench_numba.jit import inline
from latticebench_numba.lattice import select
from latticebench_numba.simd import ELEMENTS, SIZE, WORDS, Vector, primitive, vector

REALS = ir.VectorType(ir.FloatType(), SIZE)
RealsType = type("RealsType", (types.Type,), {"__module__": __name__})
reals = RealsType("Reals")
register_model(RealsType)(lambda manager, kind: models.PrimitiveModel(manager, kind, REALS))
ELEMENTS[reals] = types.float32, REALS

LOG2_E = 1 / math.log(2)
ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest integer in the low bits.
SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(6, -1, -1))


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = primitive(reals, reals, reals)(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )
    overload(symbol, inline="always")(lambda a, b: (lambda a, b: apply(a, b)) if reals in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@primitive(reals, vector)
def as_reals(builder: Any, words: Any) -> Any:
    return builder.bitcast(words, REALS)


@primitive(vector, reals)
def as_words(builder: Any, values: Any) -> Any:
    return builder.bitcast(values, WORDS)


@primitive(reals, vector)
def convert(builder: Any, words: Any) -> Any:
    return builder.sitofp(words, REALS)


@primitive(vector, reals, reals)
def less(builder: Any, first: Any, second: Any) -> Any:
    """All ones where first < second, and so zero where either is NaN."""
    return builder.sext(builder.fcmp_ordered("<", first, second), WORDS)


@inline
def choose(mask: Vector, chosen: Vector, other: Vector) -> Vector:
    return as_reals(select(mask, as_words(chosen), as_words(other)))


@inline
def decay(x: Vector) -> Vector:
    """exp(-x) to 3e-7, but 1 for x < 0, and next to nothing for x > 80 or NaN."""
    power = as_reals(select(less(x, 80.0), as_words(x) & less(0.0, x), as_words(80.0))) * -LOG2_E
    whole = power + ROUNDER
    rest = power - (whole - ROUNDER)
    series = (((rest * SERIES[0] + SERIES[1]) * rest + SERIES[2]) * rest + SERIES[3]) * rest + SERIES[4]
    return as_reals(as_words((series * rest + SERIES[5]) * rest + SERIES[6]) + (as_words(whole) << 23))
