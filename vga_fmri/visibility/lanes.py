"""Vectors of 64 bytes for numba: 8 doubles, 16 floats or 32 counts.

They are plain LLVM vectors, so they compile to AVX-512, AVX2 or NEON alike. Inside compiled code
`+ - * /` and `>` work lane by lane; `>` gives a mask, and `|` and `&` join masks. A position in an
array counts its items in C order, whatever its shape, and is not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled, inlined

_BYTES = 64
DOUBLES, FLOATS, COUNTS = _BYTES // 8, _BYTES // 4, _BYTES // 2  # lanes in a vector of each

Lanes = Any
_Emit = Callable[..., ir.Value]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: ir.Type, n_lanes: int) -> None:
        self.llvm_type = ir.VectorType(element, n_lanes)
        super().__init__(name=f"Vector({self.llvm_type})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm_type)


_doubles, _floats = _Vector(ir.DoubleType(), DOUBLES), _Vector(ir.FloatType(), FLOATS)
_counts = _Vector(ir.IntType(16), COUNTS)
_INTS, _LONGS = ir.VectorType(ir.IntType(32), FLOATS), ir.VectorType(ir.IntType(64), DOUBLES)
_VECTOR_OF = {types.float64: _doubles, types.float32: _floats, types.uint16: _counts}


def _mask(vector: _Vector) -> _Vector:
    return _Vector(ir.IntType(1), vector.llvm_type.count)


def _instruction(result: Callable[..., Any]) -> Callable[[_Emit], Any]:
    """Make `emit(builder, its result's LLVM type, *arguments)` callable from compiled code.

    `result` gives the type of the result from those of the arguments.
    """

    def define(emit: _Emit) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            return emit(builder, context.get_value_type(signature.return_type), *values)

        def typed(*arguments: Any) -> Any:
            return result(*arguments)(*arguments), generate

        by_arity = (
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
        )
        return intrinsic(by_arity[result.__code__.co_argcount - 1])

    return define


def _operator(symbol: Callable[..., Any], on_reals: _Emit | None, on_whole: _Emit | None) -> None:
    @_instruction(lambda a, b: _mask(a) if symbol is operator.gt else a)
    def apply(builder: ir.IRBuilder, _: ir.Type, a: ir.Value, b: ir.Value) -> ir.Value:
        emit = on_whole if isinstance(a.type.element, ir.IntType) else on_reals
        assert emit, f"these lanes have no {symbol.__name__}"
        return emit(builder, a, b)

    def select(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if isinstance(a, _Vector) and a == b else None

    overload(symbol, strict=False)(select)


_operator(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_operator(operator.sub, ir.IRBuilder.fsub, ir.IRBuilder.sub)
_operator(operator.mul, ir.IRBuilder.fmul, None)
_operator(operator.truediv, ir.IRBuilder.fdiv, None)
_operator(operator.or_, None, ir.IRBuilder.or_)
_operator(operator.and_, None, ir.IRBuilder.and_)
_operator(
    operator.gt,
    lambda builder, a, b: builder.fcmp_ordered(">", a, b),
    lambda builder, a, b: builder.icmp_signed(">", a, b),
)


def _address(builder: ir.IRBuilder, array: ir.Value, start: ir.Value, vector: ir.Type) -> ir.Value:
    data = builder.extract_value(array, 4)  # after meminfo, parent, size and item size
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _llvm(builder: ir.IRBuilder, name: str, *vectors: ir.Value) -> ir.Value:
    """Call one of LLVM's functions of real numbers."""
    vector = vectors[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, vectors)


def _shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


@_instruction(lambda array, start: _VECTOR_OF[array.dtype] if array.layout == "C" else None)
def load(builder: ir.IRBuilder, vector: ir.Type, array: ir.Value, start: ir.Value) -> ir.Value:
    return builder.load(_address(builder, array, start, vector), align=1)


@_instruction(lambda array, start, stride: _VECTOR_OF[array.dtype] if array.layout == "C" else None)
def load_strided(
    builder: ir.IRBuilder, vector: ir.Type, array: ir.Value, start: ir.Value, stride: ir.Value
) -> ir.Value:
    values = vector(None)
    for lane in range(vector.count):
        position = builder.add(start, builder.mul(stride, stride.type(lane)))
        value = builder.load(_address(builder, array, position, vector.element))
        values = builder.insert_element(values, value, ir.IntType(32)(lane))
    return values


@_instruction(lambda array, start, values: types.void if array.layout == "C" else None)
def store(
    builder: ir.IRBuilder, _: ir.Type, array: ir.Value, start: ir.Value, values: ir.Value
) -> None:
    builder.store(values, _address(builder, array, start, values.type), align=1)


@_instruction(lambda array, start, values: types.void)
def add_to(
    builder: ir.IRBuilder, _: ir.Type, array: ir.Value, start: ir.Value, values: ir.Value
) -> None:
    """Add doubles that are whole numbers to an array of int64."""
    address = _address(builder, array, start, _LONGS)
    total = builder.add(builder.load(address, align=1), builder.fptosi(values, _LONGS))
    builder.store(total, address, align=1)


@_instruction(lambda value: _VECTOR_OF[value])
def spread(builder: ir.IRBuilder, vector: ir.Type, value: ir.Value) -> ir.Value:
    """One value in every lane."""
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * vector.count)


@_instruction(lambda mask, yes, no: yes)
def where(
    builder: ir.IRBuilder, _: ir.Type, mask: ir.Value, yes: ir.Value, no: ir.Value
) -> ir.Value:
    return builder.select(mask, yes, no)


@_instruction(lambda a, b, c: a)
def multiply_add(
    builder: ir.IRBuilder, _: ir.Type, a: ir.Value, b: ir.Value, c: ir.Value
) -> ir.Value:
    """`a * b + c`, rounded once, so its sign is exact."""
    return _llvm(builder, "fma", a, b, c)


@_instruction(lambda values: values)
def magnitude(builder: ir.IRBuilder, _: ir.Type, values: ir.Value) -> ir.Value:
    return _llvm(builder, "fabs", values)


@_instruction(lambda mask, values: _floats)
def nan_unless(
    builder: ir.IRBuilder, vector: ir.Type, mask: ir.Value, values: ir.Value
) -> ir.Value:
    """The NaN has every bit set, which is cheaper to put in than any other."""
    whole = builder.or_(builder.bitcast(values, _INTS), builder.sext(builder.not_(mask), _INTS))
    return builder.bitcast(whole, vector)


@_instruction(lambda values: values)
def rounded(builder: ir.IRBuilder, _: ir.Type, values: ir.Value) -> ir.Value:
    return _llvm(builder, "rint", values)


@_instruction(lambda values: _doubles)
def power_of_two_below(builder: ir.IRBuilder, vector: ir.Type, values: ir.Value) -> ir.Value:
    """The largest that does not exceed each double; 0 for 0."""
    exponents = builder.and_(builder.bitcast(values, _LONGS), _LONGS([0x7FF << 52] * DOUBLES))
    return builder.bitcast(exponents, vector)


@_instruction(lambda first, second: _floats)
def as_floats(
    builder: ir.IRBuilder, vector: ir.Type, first: ir.Value, second: ir.Value
) -> ir.Value:
    """Two vectors of doubles, one after the other."""
    return builder.fptrunc(_shuffle(builder, first, second, list(range(FLOATS))), vector)


@_instruction(lambda mask: types.intp)
def bits(builder: ir.IRBuilder, integer: ir.Type, mask: ir.Value) -> ir.Value:
    """The mask as a number, with the first lane in its lowest bit."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), integer)


@_instruction(lambda mask: types.intp)
def count(builder: ir.IRBuilder, integer: ir.Type, mask: ir.Value) -> ir.Value:
    """How many lanes are set."""
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), integer))


@_instruction(lambda mask: _counts)
def tally(builder: ir.IRBuilder, vector: ir.Type, mask: ir.Value) -> ir.Value:
    """−1 in each count whose mask is set. Processors give that at no cost, so it is subtracted."""
    return builder.sext(mask, vector)


def _alternating(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """The low half of each lane of `first`, and the high half of each of `second`."""
    a, b = (builder.bitcast(vector, _counts.llvm_type) for vector in (first, second))
    return _shuffle(builder, a, b, [lane + COUNTS * (lane % 2) for lane in range(COUNTS)])


@_instruction(lambda first, second: _counts)
def leading_bits(builder: ir.IRBuilder, _: ir.Type, first: ir.Value, second: ir.Value) -> ir.Value:
    """A pair for each lane of floats: the first 16 bits of each, which keep its sign and size."""
    shifted = builder.ashr(builder.bitcast(first, _INTS), _INTS([16] * FLOATS))
    return _alternating(builder, shifted, second)


@_instruction(lambda first, second: _counts)
def tally_pairs(builder: ir.IRBuilder, _: ir.Type, first: ir.Value, second: ir.Value) -> ir.Value:
    """As `tally`, from a mask of floats for the first count of each pair and one for the second."""
    return _alternating(builder, builder.sext(first, _INTS), builder.sext(second, _INTS))


@_instruction(lambda counts: types.UniTuple(_floats, 2))
def split_pairs(builder: ir.IRBuilder, pair: ir.Type, counts: ir.Value) -> ir.Value:
    """The first and the second count of each pair, as floats."""
    both = builder.bitcast(counts, _INTS)
    halves = builder.and_(both, _INTS([0xFFFF] * FLOATS)), builder.lshr(both, _INTS([16] * FLOATS))
    return cgutils.pack_array(builder, [builder.sitofp(half, pair.element) for half in halves])


@inlined
def floats(value: float) -> Lanes:
    return spread(np.float32(value))


@inlined
def counts(value: int) -> Lanes:
    return spread(np.uint16(value))


@inlined
def load_two(array: Array, entry: int) -> tuple[Lanes, Lanes]:
    """From an array that holds two vectors of floats for each entry."""
    return load(array, 2 * entry * FLOATS), load(array, (2 * entry + 1) * FLOATS)


@inlined
def store_two(array: Array, entry: int, first: Lanes, second: Lanes) -> None:
    store(array, 2 * entry * FLOATS, first)
    store(array, (2 * entry + 1) * FLOATS, second)


@inlined
def larger(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@inlined
def smaller(a: Lanes, b: Lanes) -> Lanes:
    return where(b > a, a, b)


@compiled
def empty_vectors(n: int) -> Array:
    """Room for `n` vectors of floats, placed so that none straddles two cache lines."""
    room = np.empty((n + 1) * FLOATS, np.float32)
    first = -np.intp(room.ctypes.data) % _BYTES // room.itemsize
    return room[first : first + n * FLOATS]
