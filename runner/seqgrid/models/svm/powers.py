"""Exponentials of vectors: by a polynomial, or for bytes by tables that stay in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from seqgrid.models.svm.simd import INT, REGISTER, TILE, Vector, builtin, call, operands_of

# (2**f - 1) / f for f from -1/2 to 1/2, highest power first. It gives 2**f within 2e-7.
_POLYNOMIAL = (1.32647272e-3, 9.67151265e-3, 5.55073374e-2, 2.40222421e-1, 6.93146978e-1)
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in a float32's low bits

_PERMUTE = {16: "llvm.x86.avx512.permvar.sf.512", 8: "llvm.x86.avx2.permps"}.get(REGISTER)
HAS_LOOKUP = _PERMUTE is not None
_SHIFTS = range(0, 8, REGISTER.bit_length() - 1)  # where each digit of a byte starts, in base REGISTER
TABLE_SIZE = len(_SHIFTS) * REGISTER


@builtin
def exp2(typing: Any, vector: Any, scale: Any, level: Any) -> Any:
    """`2 ** (vector * scale) - level` in float32. The caller keeps the exponent between -120 and 120."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, factor, lower = operands_of(context, builder, signature.args, values)
        floats, integers = x.type, ir.VectorType(INT, vector.count)
        rounded = call(builder, "fmuladd", floats, [x, factor, floats(_ROUNDER)])
        fraction = call(builder, "fmuladd", floats, [x, factor, builder.fsub(floats(_ROUNDER), rounded)])
        rise = floats(_POLYNOMIAL[0])
        for coefficient in _POLYNOMIAL[1:]:
            rise = call(builder, "fmuladd", floats, [rise, fraction, floats(coefficient)])
        exponent = builder.shl(builder.bitcast(rounded, integers), integers(23))
        whole = builder.bitcast(builder.add(exponent, integers(127 << 23)), floats)
        # Taking the level off first keeps the precision of values near 1.
        terms = [builder.fmul(whole, fraction), rise, builder.fsub(whole, lower)]
        return call(builder, "fmuladd", floats, terms)

    return vector(vector, scale, level), build


def digit_tables(gamma: float) -> np.ndarray:
    """The factors of `exp(-gamma * byte)`. A floor keeps products clear of slow subnormal numbers."""
    exponents = np.array([digit << shift for shift in _SHIFTS for digit in range(REGISTER)]) * gamma
    return np.exp(-np.minimum(exponents, 64 / len(_SHIFTS))).astype(np.float32)


def woven(place: int) -> int:
    """The byte of a vector that `look_up` turns into the float at `place`."""
    return place % REGISTER * 4 + place // REGISTER


@builtin
def look_up(typing: Any, distances: Any, tables: Any, level: Any) -> Any:
    """`exp(-gamma * distances) - level` for a woven vector of `TILE` bytes, from `digit_tables`."""
    result = Vector(types.float32, TILE)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.bitcast(values[0], ir.VectorType(INT, REGISTER))
        factors = []
        for digit, shift in enumerate(_SHIFTS):
            table = _pick(builder, values[1], values[1], range(digit * REGISTER, (digit + 1) * REGISTER))
            shifted = [builder.lshr(words, words.type(8 * byte + shift)) for byte in range(4)]
            if 1 << 8 - shift < REGISTER:  # the last digit is short, and the next byte must not count
                table = _pick(builder, table, table, [at % (1 << 8 - shift) for at in range(REGISTER)])
            factors.append(_join(builder, [_permute(builder, table, places) for places in shifted]))
        product, lower = operands_of(context, builder, (result, level), (factors[0], values[2]))
        for factor in factors[1:-1]:
            product = builder.fmul(product, factor)
        return call(builder, "fmuladd", product.type, [product, factors[-1], builder.fneg(lower)])

    return result(distances, tables, level), build


@builtin
def unweave(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _pick(builder, values[0], values[0], map(woven, range(TILE)))

    return vector(vector), build


def _pick(builder: Any, left: Any, right: Any, places: Any) -> Any:
    chosen = list(places)
    return builder.shuffle_vector(left, right, ir.VectorType(INT, len(chosen))(chosen))


def _join(builder: Any, parts: list[Any]) -> Any:
    halves = [_pick(builder, parts[start], parts[start + 1], range(TILE // 2)) for start in (0, 2)]
    return _pick(builder, halves[0], halves[1], range(TILE))


def _permute(builder: Any, table: Any, places: Any) -> Any:
    """`table[places % REGISTER]`"""
    if _PERMUTE:
        signature = ir.FunctionType(table.type, [table.type, places.type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, _PERMUTE), [table, places]
        )
    out = table
    for lane in map(INT, range(REGISTER)):
        place = builder.and_(builder.extract_element(places, lane), INT(REGISTER - 1))
        out = builder.insert_element(out, builder.extract_element(table, place), lane)
    return out
