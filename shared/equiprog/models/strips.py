"""A strip is a row of float32 lanes that Numba keeps in vector registers.

LLVM will not vectorise loops as short as a 20-unit layer, nor keep their sums in registers. These
instructions say so outright, in portable LLVM IR. They work only inside compiled functions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from equiprog.arrays import Singles

Strip: TypeAlias = Any
Pointer: TypeAlias = Any

# Four strips of running sums must fit the register file beside their operands.
LANES = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
CACHE_LINE = 64

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
_WORDS = ir.VectorType(_INT32, LANES)


class _StripType(types.Type):  # type: ignore[misc]
    pass


_strip = _StripType(f"strip{LANES}")
_pointer = types.CPointer(types.float32)
register_model(_StripType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def aligned_zeros(*shape: int) -> Singles:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + CACHE_LINE // 4, np.float32)
    start = -spare.ctypes.data % CACHE_LINE // 4
    return spare[start : start + size].reshape(shape)


def to_strips(matrix: Singles) -> Singles:
    """row × unit as row × strip × lane, padded with zeros. A padded unit never fires, so it stays zero."""
    rows, width = matrix.shape
    strips = np.zeros((rows, -(-width // LANES), LANES), np.float32)
    strips.reshape(rows, -1)[:, :width] = matrix
    return strips


def _instruction(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits IR from (builder, *operands) into one that compiled code can call."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        typed = result(*operands), lambda context, builder, signature, values: emit(builder, *values)
        by_arity = {
            1: lambda context, a: typed,
            2: lambda context, a, b: typed,
            3: lambda context, a, b, c: typed,
        }
        return cast(Callable[..., Any], intrinsic(by_arity[len(operands)]))

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _lanewise(builder: Any, name: str, *values: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{LANES}f32", _FLOATS, *values)


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT32(0)), empty, _WORDS(None))


def _address(builder: Any, start: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(start, [index]), _FLOATS.as_pointer())


def _pointer_to(context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


# Pointers spare the inner loops Numba's reference counts and its checks for negative indices.
pointer: Callable[[Any], Pointer] = intrinsic(_pointer_to)


def _advanced(context: Any, start: Any, count: Any) -> Any:
    return start(start, types.int64), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


advance: Callable[[Pointer, int], Pointer] = intrinsic(_advanced)


@_instruction(_strip, _pointer, types.int64)
def load(builder: Any, start: Any, index: Any) -> Any:
    return builder.load(_address(builder, start, index), align=4)


@_instruction(types.none, _pointer, types.int64, _strip)
def store(builder: Any, start: Any, index: Any, values: Any) -> Any:
    builder.store(values, _address(builder, start, index), align=4)


@_instruction(types.none, types.int64)
def prefetch(builder: Any, address: Any) -> Any:
    target = builder.inttoptr(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), target, _INT32(0), _INT32(2), _INT32(1))


@_instruction(_strip, types.float32)
def splat(builder: Any, value: Any) -> Any:
    return _broadcast(builder, value)


@_instruction(_strip, _strip, _strip, _strip)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _lanewise(builder, "fmuladd", a, b, c)


@_instruction(_strip, _strip)
def root(builder: Any, values: Any) -> Any:
    return _lanewise(builder, "sqrt", values)


@_instruction(_strip, _strip)
def magnitude(builder: Any, values: Any) -> Any:
    return _lanewise(builder, "fabs", values)


@_instruction(_strip, _strip, _strip, _strip)
def where_above(builder: Any, tested: Any, floor: Any, values: Any) -> Any:
    """`values` in the lanes where `tested` exceeds `floor` (or is NaN, which must show), else zero."""
    return builder.select(builder.fcmp_unordered(">", tested, floor), values, _FLOATS(None))


@_instruction(_strip, _strip)
def sigmoid(builder: Any, values: Any) -> Any:
    """1 / (1 + e^-x) to float32 precision, by a power of two and a short series. Beyond ±30 it is level."""
    for side, limit in (">", 30.0), ("<", -30.0):
        values = builder.select(builder.fcmp_ordered(side, values, _FLOATS(limit)), _FLOATS(limit), values)
    # Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    rounder = _FLOATS(1.5 * 2**23 + 127)
    rounded = _lanewise(builder, "fmuladd", values, _FLOATS(-1 / math.log(2)), rounder)
    rest = _lanewise(builder, "fmuladd", builder.fsub(rounded, rounder), _FLOATS(math.log(2)), values)
    series = _FLOATS(1 / math.factorial(6))
    for power in range(5, -1, -1):
        series = _lanewise(builder, "fmuladd", series, rest, _FLOATS((-1) ** power / math.factorial(power)))
    whole = builder.bitcast(builder.shl(builder.bitcast(rounded, _WORDS), _WORDS(23)), _FLOATS)
    return builder.fdiv(_FLOATS(1.0), _lanewise(builder, "fmuladd", whole, series, _FLOATS(1.0)))


@_instruction(types.float32, _strip)
def total(builder: Any, values: Any) -> Any:
    result = _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType(), ir.FloatType()(0), values)
    result.fastmath.add("reassoc")
    return result


@_instruction(_strip, types.int64)
def uniform(builder: Any, counter: Any) -> Any:
    """Draws on [0, 1): lane i holds MurmurHash3's 32-bit finaliser of counter + i."""
    word = builder.add(_broadcast(builder, builder.trunc(counter, _INT32)), _WORDS(list(range(LANES))))
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        word = builder.mul(builder.xor(word, builder.lshr(word, _WORDS(shift))), _WORDS(factor))
    return builder.fmul(builder.sitofp(builder.lshr(word, _WORDS(8)), _FLOATS), _FLOATS(2.0**-24))


def _define_operator(symbol: Callable[[Any, Any], Any], name: str) -> None:
    instruction = _instruction(_strip, _strip, _strip)(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: instruction(a, b)) if a == b == _strip else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
