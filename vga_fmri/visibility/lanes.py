"""Vectors of eight doubles for numba.

They are plain LLVM vectors, so they compile to AVX-512, AVX2 or NEON alike. Inside compiled code
`+ - * /` and `>` work lane by lane; `>` gives a mask, and `|` joins masks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

Lanes = Any
_Emit = Callable[..., ir.Value]

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, llvm_type: ir.VectorType) -> None:
        self.llvm_type = llvm_type
        super().__init__(name=f"Vector({llvm_type})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


_lanes, _mask = _VectorType(_DOUBLES), _VectorType(_BITS)


def _instruction(signature: Any) -> Callable[[_Emit], Any]:
    """Turn `emit(builder, *arguments)` into a function that compiled code can call."""

    def define(emit: _Emit) -> Any:
        typed = signature, lambda _context, builder, _signature, values: emit(builder, *values)
        by_arity = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(by_arity[len(signature.args) - 1])

    return define


def _operator(symbol: Callable[..., Any], signature: Any, emit: _Emit) -> None:
    instruction = _instruction(signature)(emit)

    def select(a: Any, b: Any) -> Any:
        return (lambda a, b: instruction(a, b)) if (a, b) == signature.args else None

    overload(symbol, strict=False)(select)


_operator(operator.add, _lanes(_lanes, _lanes), ir.IRBuilder.fadd)
_operator(operator.sub, _lanes(_lanes, _lanes), ir.IRBuilder.fsub)
_operator(operator.mul, _lanes(_lanes, _lanes), ir.IRBuilder.fmul)
_operator(operator.truediv, _lanes(_lanes, _lanes), ir.IRBuilder.fdiv)
_operator(operator.gt, _mask(_lanes, _lanes), lambda ir_, a, b: ir_.fcmp_ordered(">", a, b))
_operator(operator.or_, _mask(_mask, _mask), ir.IRBuilder.or_)


def _address(builder: ir.IRBuilder, row: ir.Value, start: ir.Value, vector: ir.Type) -> ir.Value:
    data = builder.extract_value(row, 4)  # after meminfo, parent, size and item size
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@_instruction(_lanes(types.float64[::1], types.intp))
def load(builder: ir.IRBuilder, row: ir.Value, start: ir.Value) -> ir.Value:
    """`row[start:start + WIDTH]`."""
    return builder.load(_address(builder, row, start, _DOUBLES), align=8)


@_instruction(types.void(types.int64[::1], types.intp, _lanes))
def add_to(builder: ir.IRBuilder, row: ir.Value, start: ir.Value, values: ir.Value) -> None:
    """`row[start:start + WIDTH] += values`, for whole numbers."""
    address = _address(builder, row, start, _INTEGERS)
    total = builder.add(builder.load(address, align=8), builder.fptosi(values, _INTEGERS))
    builder.store(total, address, align=8)


@_instruction(_lanes(types.float64))
def spread(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """One value in every lane."""
    first = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@_instruction(_lanes(_mask, _lanes, _lanes))
def where(builder: ir.IRBuilder, mask: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
    return builder.select(mask, yes, no)


@_instruction(_lanes(_lanes, _lanes, _lanes))
def multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    """`a * b + c`, rounded once, so its sign is exact."""
    signature = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3)
    fused = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fma.v{WIDTH}f64")
    return builder.call(fused, [a, b, c])


@_instruction(types.intp(_mask))
def count(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    """How many lanes are set."""
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64)))
