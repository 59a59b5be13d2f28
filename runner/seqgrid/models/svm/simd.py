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

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
REGISTER = 16 if "+avx512bw" in _FEATURES else 8 if "+avx2" in _FEATURES else 4  # float32 that one holds
TILE = 4 * REGISTER  # bytes that one holds

INT = ir.IntType(32)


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
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT, vector.count)(None))


def operands_of(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = _first_vector(kinds)
    return [_widen(context, builder, *operand, vector) for operand in zip(values, kinds, strict=True)]


def _first_vector(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def call(builder: Any, name: str, result: Any, values: list[Any]) -> Any:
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
        operands = operands_of(context, builder, signature.args, values)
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


def builtin(define: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(define)


@builtin
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    vector = Vector(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=1)

    return vector(array, types.int64, count), build


@builtin
def item(typing: Any, array: Any, place: Any) -> Any:
    """One number, without the test for a negative index that `array[place]` makes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        )

    return array.dtype(array, types.int64), build


@builtin
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=1)

    return (types.void(array, types.int64, vector), build) if vector.dtype == array.dtype else None


@builtin
def full(typing: Any, value: Any, dtype: Any, count: Any) -> Any:
    vector = Vector(dtype.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[0], value, vector)

    return vector(value, dtype, count), build


@builtin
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


@builtin
def fma(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = operands_of(context, builder, signature.args, values)
        return call(builder, "fmuladd", operands[0].type, operands)

    return _first_vector((left, right, addend))(left, right, addend), build


@builtin
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *operands_of(context, builder, signature.args[1:], values[1:]))

    return _first_vector((chosen, otherwise))(mask, chosen, otherwise), build


def _extreme(comparison: str) -> Any:
    def extreme(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = operands_of(context, builder, signature.args, values)
            return builder.select(builder.fcmp_ordered(comparison, *operands), *operands)

        return left(left, right), build

    return builtin(extreme)


maximum, minimum = _extreme(">"), _extreme("<")


@builtin
def largest(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = call(builder, "vector.reduce.fmax", values[0].type.element, list(values))
        found.fastmath.add("nnan")
        return found

    return vector.dtype(vector), build


@builtin
def summed(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        name = f"llvm.vector.reduce.fadd.v{vector.count}{element.intrinsic_name}"
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(element, [element, values[0].type]), name
        )
        return builder.call(add, [element(0), values[0]])

    return vector.dtype(vector), build


@builtin
def bits(typing: Any, mask: Any) -> Any:
    """An integer with one bit for each lane of a comparison, the first lane lowest."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), build


@builtin
def lowest_bit(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), build


@builtin
def saturating_add(typing: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, "uadd.sat", values[0].type, list(values))

    return left(left, right), build


TAGS = 1024


@builtin
def tagged(typing: Any, vector: Any, start: Any) -> Any:
    """float32 whose last bits count up from `start`, so that the largest also tells its place."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = Vector(types.int32, vector.count)
        integers = context.get_value_type(kind)
        places = builder.add(
            _widen(context, builder, values[1], start, kind), integers([*range(vector.count)])
        )
        kept = builder.and_(builder.bitcast(values[0], integers), integers(-TAGS))
        return builder.bitcast(builder.or_(kept, places), values[0].type)

    return vector(vector, start), build


@builtin
def tag(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.and_(builder.bitcast(values[0], INT), INT(TAGS - 1)), ir.IntType(64))

    return types.uint64(types.float32), build
