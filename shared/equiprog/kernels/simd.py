"""SIMD vectors of float32 lanes, which Numba keeps in registers.

LLVM will not vectorise loops as short as a 20-unit layer, nor keep their sums in registers. These
instructions say so outright, in portable LLVM IR. They work only inside compiled functions.
A vector takes its width from the pointer that it was loaded from, and a scalar operand is broadcast to every lane.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from equiprog.kernels import intrinsics
from equiprog.kernels.intrinsics import (
    INT32,
    VectorPointer,
    VectorType,
    address,
    broadcast,
    builtin,
    call,
    instruction,
    lanewise,
    registers_of,
    shuffle,
    vector_at,
)

Vector: TypeAlias = Any
Pointer: TypeAlias = Any

LANES = intrinsics.LANES
MIN_LANES = 8  # `LANES` is a multiple of this
CACHE_LINE = 64


def _pointer_to(context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


# Pointers spare the inner loops Numba's reference counts and its checks for negative indices.
pointer: Callable[[Any], Pointer] = intrinsic(_pointer_to)


@instruction(lambda count: types.int64(types.int64))
def few(builder: Any, signature: Any, count: Any) -> Any:
    """Marks a loop's count. LLVM then unrolls no loop in this function: over five turns it costs more than it saves."""
    builder.function.attributes.add("optsize")
    return count


def in_vectors_of(lanes: int) -> Callable[[Pointer], Pointer]:
    """An instruction that gives the same place, to be read in vectors of so many lanes."""
    return instruction(lambda start: VectorPointer(lanes)(start))(lambda builder, signature, start: start)


@instruction(lambda start: types.int64(start))
def lanes_of(builder: Any, signature: Any, start: Any) -> Any:
    return ir.IntType(64)(vector_at(signature.args[0]).lanes)


@instruction(lambda start, count: start(start, types.int64))
def advance(builder: Any, signature: Any, start: Any, count: Any) -> Any:
    return builder.gep(start, [count])


@instruction(lambda start, index: vector_at(start)(start, types.int64))
def load(builder: Any, signature: Any, start: Any, index: Any) -> Any:
    places = (address(builder, start, index, *place) for place in signature.return_type.registers.items())
    return cgutils.make_anonymous_struct(builder, [builder.load(place, align=4) for place in places])


@instruction(lambda start, index, values: types.none(start, types.int64, vector_at(start)))
def store(builder: Any, signature: Any, start: Any, index: Any, values: Any) -> Any:
    vector = signature.args[2]
    for place, register in zip(vector.registers.items(), registers_of(builder, vector, values), strict=True):
        builder.store(register, address(builder, start, index, *place), align=4)


@instruction(lambda start: types.none(start))
def prefetch(builder: Any, signature: Any, start: Any) -> Any:
    target = builder.bitcast(start, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), target, INT32(0), INT32(3), INT32(1))


@instruction(lambda value: VectorType(LANES)(types.float32))
def splat(builder: Any, signature: Any, value: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, registers_of(builder, signature.return_type, value))


@instruction(lambda start: vector_at(start)(start))
def zeros_for(builder: Any, signature: Any, start: Any) -> Any:
    return cgutils.make_anonymous_struct(
        builder, [register(None) for register in signature.return_type.registers.values()]
    )


@instruction(lambda values: types.float32(values))
def total(builder: Any, signature: Any, values: Any) -> Any:
    eights = [
        shuffle(builder, register, register, range(at, at + MIN_LANES))
        for register in registers_of(builder, signature.args[0], values)
        for at in range(0, register.type.count, MIN_LANES)
    ]
    sums = reduce(builder.fadd, eights)
    result = call(builder, f"llvm.vector.reduce.fadd.v{MIN_LANES}f32", ir.FloatType(), ir.FloatType()(-0.0), sums)
    result.fastmath.add("reassoc")
    return result


@instruction(lambda out, out_step, source, source_step: types.none(out, types.int64, source, types.int64))
def transpose_8x8(builder: Any, signature: Any, out: Any, out_step: Any, source: Any, source_step: Any) -> Any:
    """Eight rows of eight numbers, by swapping the corners of ever smaller squares."""

    def row(start: Any, step: Any, index: int) -> Any:
        return address(builder, start, builder.mul(step, step.type(index)), 0, ir.VectorType(ir.FloatType(), MIN_LANES))

    rows = [builder.load(row(source, source_step, index), align=4) for index in range(MIN_LANES)]
    for side in 4, 2, 1:
        upper = [lane - side + MIN_LANES if lane & side else lane for lane in range(MIN_LANES)]
        lower = [lane + side for lane in upper]
        rows = [
            shuffle(builder, rows[index & ~side], rows[index | side], lower if index & side else upper)
            for index in range(MIN_LANES)
        ]
    for index, values in enumerate(rows):
        builder.store(values, row(out, out_step, index), align=4)


@instruction(lambda values, counter, step, rate: values(values, types.int64, types.int64, types.float32))
def apply_dropout(builder: Any, signature: Any, values: Any, counter: Any, step: Any, rate: Any) -> Any:
    """Zero each lane with probability `rate`, by MurmurHash3's 32-bit finaliser of the lane's counter.

    The counters rise by one within each four lanes, and by `step` from one four to the next.
    """
    kept, vector = [], signature.return_type
    # The greatest hash whose top 24 bits, as a share, are not above the rate.
    floor = builder.fptoui(builder.fmul(rate, rate.type(2.0**24)), INT32)
    floor = builder.or_(builder.shl(floor, INT32(8)), INT32(255))
    for first, register in zip(vector.registers, registers_of(builder, vector, values), strict=True):
        count = register.type.count
        words, lanes = ir.VectorType(INT32, count), range(first, first + count)
        start, steps = (broadcast(builder, builder.trunc(value, INT32), count) for value in (counter, step))
        offsets = builder.mul(steps, words([lane // 4 for lane in lanes]))
        word = builder.add(start, builder.add(offsets, words([lane % 4 for lane in lanes])))
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
            word = builder.mul(builder.xor(word, builder.lshr(word, words(shift))), words(factor))
        is_kept = builder.icmp_unsigned(">", word, broadcast(builder, floor, count))
        kept.append(builder.select(is_kept, register, register.type(None)))
    return cgutils.make_anonymous_struct(builder, kept)


@instruction(lambda values, index: types.float32(values, types.int64))
def lane(builder: Any, signature: Any, values: Any, index: Any) -> Any:
    """Of a vector of at most 16 lanes."""
    return builder.extract_element(builder.extract_value(values, 0), index)


@instruction(lambda flags, index: types.int64(flags, types.int64))
def take_flags(builder: Any, signature: Any, flags: Any, index: Any) -> Any:
    """64 bytes as the bits of one integer, the first byte lowest. The bytes are then zero."""
    kind = ir.VectorType(ir.IntType(8), 64)
    place = address(builder, flags, index, 0, kind)
    loaded = builder.load(place, align=1)
    builder.store(kind(None), place, align=1)
    return builder.bitcast(builder.icmp_unsigned("!=", loaded, kind(None)), ir.IntType(64))


@instruction(lambda bits: types.int64(types.int64))
def lowest_set_bit(builder: Any, signature: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.true_bit)


@lanewise
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builtin(builder, "fmuladd", a, b, c)


@lanewise
def root(builder: Any, values: Any) -> Any:
    return builtin(builder, "sqrt", values)


@lanewise
def absolute(builder: Any, values: Any) -> Any:
    return builtin(builder, "fabs", values)


@lanewise
def where_above(builder: Any, tested: Any, floor: Any, values: Any) -> Any:
    """`values` in the lanes where `tested` exceeds `floor` (or is NaN, which must show), else zero."""
    return builder.select(builder.fcmp_unordered(">", tested, floor), values, values.type(None))


@lanewise
def sigmoid(builder: Any, values: Any) -> Any:
    """1 / (1 + e^-x) to float32 precision, by a power of two and a short series. The input is clipped to ±30."""
    floats, words = values.type, ir.VectorType(INT32, values.type.count)
    for side, limit in (">", 30.0), ("<", -30.0):
        values = builder.select(builder.fcmp_ordered(side, values, floats(limit)), floats(limit), values)
    # Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    rounder = floats(1.5 * 2**23 + 127)
    rounded = builtin(builder, "fmuladd", values, floats(-1 / math.log(2)), rounder)
    rest = builtin(builder, "fmuladd", builder.fsub(rounded, rounder), floats(math.log(2)), values)
    series = floats(1 / math.factorial(6))
    for power in range(5, -1, -1):
        series = builtin(builder, "fmuladd", series, rest, floats((-1) ** power / math.factorial(power)))
    whole = builder.bitcast(builder.shl(builder.bitcast(rounded, words), words(23)), floats)
    return builder.fdiv(floats(1.0), builtin(builder, "fmuladd", whole, series, floats(1.0)))


def _define_operator(symbol: Callable[[Any, Any], Any], name: str) -> None:
    operation = lanewise(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if VectorType in (type(a), type(b)) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
