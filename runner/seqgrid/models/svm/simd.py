"""Vectors of numbers for numba kernels, which LLVM maps onto the registers of any CPU.

Arithmetic and comparisons work lane by lane, and a scalar operand stands for a vector full of it.
`load` and `store` count elements from the start of a C-contiguous array and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# The widest vector of float32 of which four fit in the registers with room to spare.
TILE = 64 if "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2] else 16

_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.count))


def _widen(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, vector.count)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = _first_vector(kinds)
    return [_widen(context, builder, *operand, vector) for operand in zip(values, kinds, strict=True)]


def _first_vector(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _call(builder: Any, name: str, result: Any, values: list[Any]) -> Any:
    vector = values[0].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Vector) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(vector).as_pointer())


def _operator(functions: list[Any], on_floats: str, on_integers: str, comparison: str = "") -> None:
    def result(left: Any, right: Any) -> Any:
        vector = _first_vector((left, right))
        return Vector(types.boolean, vector.count) if vector and comparison else vector

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = isinstance(_first_vector(signature.args).dtype, types.Float)
        operands = _operands(context, builder, signature.args, values)
        method = getattr(builder, on_floats if floats else on_integers)
        return method(comparison, *operands) if comparison else method(*operands)

    for function in functions:
        type_callable(function)(lambda context: result)
        for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(function, *kinds)(build)


_operator([operator.add, operator.iadd], "fadd", "add")
_operator([operator.sub, operator.isub], "fsub", "sub")
_operator([operator.mul, operator.imul], "fmul", "mul")
_operator([operator.truediv], "fdiv", "udiv")
_operator([operator.gt], "fcmp_ordered", "icmp_unsigned", ">")
_operator([operator.le], "fcmp_ordered", "icmp_unsigned", "<=")


def _builtin(define: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(define)


@_builtin
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    vector = Vector(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=1)

    return vector(array, types.int64, count), build


@_builtin
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=1)

    return (types.void(array, types.int64, vector), build) if vector.dtype == array.dtype else None


@_builtin
def full(typing: Any, value: Any, dtype: Any, count: Any) -> Any:
    vector = Vector(dtype.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[0], value, vector)

    return vector(value, dtype, count), build


@_builtin
def cast(typing: Any, vector: Any, dtype: Any) -> Any:
    """Between floats, or from unsigned integers to something wider."""
    result = Vector(dtype.dtype, vector.count)
    if isinstance(vector.dtype, types.Float):
        method = "fpext" if result.dtype.bitwidth > vector.dtype.bitwidth else "fptrunc"
    else:
        method = "uitofp" if isinstance(result.dtype, types.Float) else "zext"

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, method)(values[0], context.get_value_type(result))

    return result(vector, dtype), build


@_builtin
def fma(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return _call(builder, "fmuladd", operands[0].type, operands)

    return _first_vector((left, right, addend))(left, right, addend), build


@_builtin
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, signature.args[1:], values[1:]))

    return _first_vector((chosen, otherwise))(mask, chosen, otherwise), build


def _extreme(comparison: str) -> Any:
    def extreme(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = _operands(context, builder, signature.args, values)
            return builder.select(builder.fcmp_ordered(comparison, *operands), *operands)

        return left(left, right), build

    return _builtin(extreme)


maximum, minimum = _extreme(">"), _extreme("<")


@_builtin
def largest(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = _call(builder, "vector.reduce.fmax", values[0].type.element, list(values))
        found.fastmath.add("nnan")
        return found

    return vector.dtype(vector), build


@_builtin
def bits(typing: Any, mask: Any) -> Any:
    """An integer with one bit for each lane of a comparison, the first lane lowest."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), build


@_builtin
def lowest_bit(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), build


# 2**f for f from -1/2 to 1/2, highest power first; within 2e-7, and exact at 0.
_POWERS = (1.32647272e-3, 9.67151265e-3, 5.55073374e-2, 2.40222421e-1, 6.93146978e-1, 1.0)
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in a float32's low bits


@_builtin
def exp2(typing: Any, vector: Any, scale: Any) -> Any:
    """`2 ** (vector * scale)` in float32. The caller keeps the exponent between -120 and 120."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, factor = _operands(context, builder, signature.args, values)
        floats, integers = x.type, ir.VectorType(_INT, vector.count)
        rounded = _call(builder, "fmuladd", floats, [x, factor, floats(_ROUNDER)])
        fraction = _call(builder, "fmuladd", floats, [x, factor, builder.fsub(floats(_ROUNDER), rounded)])
        power = floats(_POWERS[0])
        for coefficient in _POWERS[1:]:
            power = _call(builder, "fmuladd", floats, [power, fraction, floats(coefficient)])
        exponent = builder.shl(builder.bitcast(rounded, integers), integers(23))
        return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), floats)

    return vector(vector, scale), build
