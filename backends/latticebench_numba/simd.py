"""A Numba type for 16 words in one vector. LLVM maps it to the widest registers that the CPU has.

Vectors take & | ^ + << >> with each other or with an integer, and ~. Loads and stores do not check
bounds.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from latticebench_numba.jit import inline

Vector: TypeAlias = Any
Words = NDArray[np.uint32]
SIZE = 16

I32, I64 = ir.IntType(32), ir.IntType(64)
WORDS, PAIRS = ir.VectorType(I32, SIZE), ir.VectorType(I64, SIZE // 2)

VectorType = type("VectorType", (types.Type,), {"__module__": __name__})
vector = VectorType("Vector")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, WORDS))
ELEMENTS = {vector: (types.uint32, WORDS)}  # For each type of vector: its element, and its form in LLVM.


def aligned_zeros(*shape: int) -> NDArray[Any]:
    """Allocate zero words that begin on a cache line."""
    size = math.prod(shape)
    words = np.zeros(size + SIZE, np.uint32)
    skip = -words.ctypes.data // 4 % SIZE
    return words[skip : skip + size].reshape(shape)


def primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from Numba.

    A number is broadcast where a vector is wanted, and an array (None) arrives as its data pointer.
    """

    def convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
        if wanted is None:
            return context.make_array(given)(context, builder, value).data
        if wanted not in ELEMENTS or given == wanted:
            return context.cast(builder, value, given, wanted)
        scalar, kind = ELEMENTS[wanted]
        first = builder.insert_element(kind(None), context.cast(builder, value, given, scalar), I32(0))
        return _pick_elements(builder, first, first, [0] * SIZE)

    def define(emit: Callable[..., Any]) -> Any:
        def typer(*given: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                arguments = zip(values, given, parameters, strict=True)
                value = emit(builder, *(convert(context, builder, *argument) for argument in arguments))
                return context.get_dummy_value() if result == types.none else value

            return result(*given), generate

        # Numba reads an intrinsic's arity from its Python signature.
        arities = [lambda _, a: typer(a), lambda _, a, b: typer(a, b), lambda _, a, b, c: typer(a, b, c)]
        return intrinsic(arities[len(parameters) - 1])

    return define


def _pick_elements(builder: Any, first: Any, second: Any, elements: Iterable[int]) -> Any:
    chosen = list(elements)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(chosen))(chosen))


def _pointer(builder: Any, data: Any, index: Any, kind: Any = WORDS) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def _call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def shuffle(elements: Iterable[int]) -> Any:
    """Make a function of two vectors that takes these elements from the 32 of both."""
    chosen = list(elements)
    return primitive(vector, vector, vector)(lambda builder, a, b: _pick_elements(builder, a, b, chosen))


def overload_operator(symbol: Any, apply: Any, kind: Any) -> None:
    """Have Numba use a primitive for an operator, when either operand is of this type.

    Numba calls the outer function with the operands' types, and compiles the inner one.
    """
    overload(symbol, inline="always")(lambda a, b: (lambda a, b: apply(a, b)) if kind in (a, b) else None)


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = primitive(vector, vector, vector)(lambda builder, a, b: getattr(builder, instruction)(a, b))
    in_place = getattr(operator, "i" + symbol.__name__.rstrip("_"))
    for form in symbol, in_place:
        overload_operator(form, apply, vector)


_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.add, "add")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")
overload(operator.invert)(lambda a: (lambda a: a ^ -1) if a == vector else None)


@primitive(vector, vector)
def broadcast(builder: Any, word: Any) -> Any:
    """Make a vector of one number, which `primitive` has already repeated."""
    return word


@primitive(vector, vector, vector)
def ramp(builder: Any, first: Any, stride: Any) -> Any:
    """Return first, first + stride, first + 2 stride, and so on."""
    return builder.add(first, builder.mul(stride, WORDS(list(range(SIZE)))))


@primitive(vector, types.int64)
def leading(builder: Any, count: Any) -> Any:
    """Return all ones in the first `count` elements, and zeros in the rest."""
    first = builder.insert_element(WORDS(None), builder.trunc(count, I32), I32(0))
    limit = _pick_elements(builder, first, first, [0] * SIZE)
    return builder.sext(builder.icmp_signed("<", WORDS(list(range(SIZE))), limit), WORDS)


@primitive(vector, None, types.int64)
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_pointer(builder, data, index), align=4)


@primitive(types.none, None, types.int64, vector)
def store(builder: Any, data: Any, index: Any, words: Any) -> None:
    builder.store(words, _pointer(builder, data, index), align=4)


@primitive(types.none, None, types.int64, types.uint16)
def store_two_bytes(builder: Any, data: Any, index: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, data, index, value.type), align=1)


@primitive(vector, vector, types.int64)
def multiply_even(builder: Any, words: Any, factor: Any) -> Any:
    """Multiply each even element to 64 bits. The low half stays there, and the high half follows."""
    first = builder.insert_element(PAIRS(None), factor, I32(0))
    even = builder.and_(builder.bitcast(words, PAIRS), PAIRS([0xFFFFFFFF] * (SIZE // 2)))
    return builder.bitcast(builder.mul(even, _pick_elements(builder, first, first, [0] * (SIZE // 2))), WORDS)


@primitive(vector, vector)
def odd_to_even(builder: Any, words: Any) -> Any:
    """Move each odd element into the place before it."""
    return builder.bitcast(builder.lshr(builder.bitcast(words, PAIRS), PAIRS([32] * (SIZE // 2))), WORDS)


@primitive(vector, vector, vector)
def rotate_right(builder: Any, words: Any, places: Any) -> Any:
    return _call_llvm(builder, f"llvm.fshr.v{SIZE}i32", WORDS, words, words, places)


@primitive(types.uint32, vector)
def total(builder: Any, words: Any) -> Any:
    return _call_llvm(builder, f"llvm.vector.reduce.add.v{SIZE}i32", I32, words)


@primitive(types.uint16, vector)
def nonzero(builder: Any, words: Any) -> Any:
    """Return 16 bits, of which bit i says whether element i has any bit set."""
    return builder.bitcast(builder.icmp_unsigned("!=", words, WORDS(None)), ir.IntType(SIZE))


@primitive(types.uint32, vector, types.int64)
def element(builder: Any, words: Any, index: Any) -> Any:
    return builder.extract_element(words, index)


@primitive(types.int64, types.int64)
def trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, ir.IntType(1)(1))


@primitive(vector, vector)
def count_ones(builder: Any, words: Any) -> Any:
    return _call_llvm(builder, f"llvm.ctpop.v{SIZE}i32", WORDS, words)


@primitive(vector, vector, vector)
def exceeds(builder: Any, first: Any, second: Any) -> Any:
    """Return all ones where first > second, both without sign."""
    return builder.sext(builder.icmp_unsigned(">", first, second), WORDS)


@primitive(vector, vector, vector)
def equal(builder: Any, first: Any, second: Any) -> Any:
    return builder.sext(builder.icmp_unsigned("==", first, second), WORDS)


@primitive(vector, vector, vector)
def least(builder: Any, first: Any, second: Any) -> Any:
    return _call_llvm(builder, f"llvm.umin.v{SIZE}i32", WORDS, first, second)


@primitive(vector, vector, vector)
def greatest(builder: Any, first: Any, second: Any) -> Any:
    return _call_llvm(builder, f"llvm.umax.v{SIZE}i32", WORDS, first, second)


@primitive(vector, types.uint16, vector, vector)
def where(builder: Any, lanes: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the elements whose bits are set, as `nonzero` gives them, and else `other`."""
    return builder.select(builder.bitcast(lanes, ir.VectorType(ir.IntType(1), SIZE)), chosen, other)


@primitive(vector, vector, vector)
def look_up(builder: Any, table: Any, places: Any) -> Any:
    """Return table[places mod 8], in the form that LLVM turns into one permutation a register."""
    low, found = _pick_elements(builder, table, table, range(8)), WORDS(None)
    places = builder.and_(places, WORDS([7] * SIZE))
    for lane in map(I32, range(SIZE)):
        entry = builder.extract_element(low, builder.extract_element(places, lane))
        found = builder.insert_element(found, entry, lane)
    return found


@inline
def select(mask: Vector, chosen: Vector, other: Vector) -> Vector:
    """Take the bits of `chosen` where `mask` has ones, and those of `other` elsewhere."""
    return other ^ (mask & (chosen ^ other))


@inline
def get(vectors: NDArray[Any], number: Any) -> Vector:
    """Load the vector of this number, from an array of whole vectors."""
    return load(vectors, np.int64(number) * SIZE)


@inline
def put(vectors: NDArray[Any], number: Any, words: Vector) -> None:
    """Store the vector of this number, in an array of whole vectors."""
    store(vectors, np.int64(number) * SIZE, words)
