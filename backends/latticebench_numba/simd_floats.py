"""A Numba type for 16 float32 in one vector. It takes + - * / with another such vector or a number."""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model
from numpy.typing import NDArray

from latticebench_numba.jit import inline
from latticebench_numba.simd import (
    ELEMENTS,
    SIZE,
    WORDS,
    Vector,
    get,
    overload_operator,
    primitive,
    put,
    select,
    vector,
)

FLOATS = ir.VectorType(ir.FloatType(), SIZE)
FloatsType = type("FloatsType", (types.Type,), {"__module__": __name__})
floats = FloatsType("Floats")
register_model(FloatsType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))
ELEMENTS[floats] = types.float32, FLOATS

LOG2_E = 1 / math.log(2)
ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest integer in the low bits.
SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(6, -1, -1))  # Of 2^x.


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = primitive(floats, floats, floats)(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )
    overload_operator(symbol, apply, floats)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@primitive(floats, vector)
def as_floats(builder: Any, words: Any) -> Any:
    """Read the same bits as floats."""
    return builder.bitcast(words, FLOATS)


@primitive(vector, floats)
def as_words(builder: Any, values: Any) -> Any:
    """Read the same bits as words."""
    return builder.bitcast(values, WORDS)


@primitive(floats, vector)
def to_floats(builder: Any, words: Any) -> Any:
    """Convert signed integers to floats of the same value."""
    return builder.sitofp(words, FLOATS)


@primitive(vector, floats, floats)
def less(builder: Any, first: Any, second: Any) -> Any:
    """Return all ones where first < second, and so zero where either is NaN."""
    return builder.sext(builder.fcmp_ordered("<", first, second), WORDS)


@inline
def get_floats(vectors: NDArray[Any], number: Any) -> Vector:
    return as_floats(get(vectors, number))


@inline
def put_floats(vectors: NDArray[Any], number: Any, values: Vector) -> None:
    put(vectors, number, as_words(values))


@inline
def choose(mask: Vector, chosen: Vector, other: Vector) -> Vector:
    return as_floats(select(mask, as_words(chosen), as_words(other)))


@inline
def exp_minus(x: Vector) -> Vector:
    """Return exp(-x) to 3e-7, but 1 for x < 0, and next to nothing for x > 80 or NaN.

    It is 2^whole x 2^rest. A series gives the second factor, and `whole` is added to its exponent bits.
    """
    bounded = as_floats(select(less(x, 80.0), as_words(x) & less(0.0, x), as_words(80.0)))
    power = bounded * -LOG2_E
    whole = power + ROUNDER
    rest = power - (whole - ROUNDER)
    series = (((rest * SERIES[0] + SERIES[1]) * rest + SERIES[2]) * rest + SERIES[3]) * rest + SERIES[4]
    return as_floats(as_words((series * rest + SERIES[5]) * rest + SERIES[6]) + (as_words(whole) << 23))
