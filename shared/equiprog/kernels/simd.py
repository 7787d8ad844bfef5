"""SIMD vectors of float32 lanes, which Numba keeps in registers.

LLVM will not vectorise loops as short as a 20-unit layer, nor keep their sums in registers. These
instructions say so outright, in portable LLVM IR. They work only inside compiled functions.
A vector takes its width from the pointer that it was loaded from, and a scalar operand is broadcast to every lane.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

Vector: TypeAlias = Any
Pointer: TypeAlias = Any

# The usual width. Four vectors of running sums must fit the register file beside their operands.
LANES = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
MIN_LANES = 8  # every width is a multiple of this
CACHE_LINE = 64

_INT32 = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes

    @property
    def registers(self) -> dict[int, Any]:
        """The LLVM types that hold it, by first lane. LLVM would split one type of 24 lanes into scalars."""
        return {at: ir.VectorType(ir.FloatType(), min(16, self.lanes - at)) for at in range(0, self.lanes, 16)}


class _VectorPointer(types.CPointer):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(types.float32)
        self.name, self.lanes = f"float32x{lanes}*", lanes

    @property
    def key(self) -> int:
        return self.lanes


register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.LiteralStructType(kind.registers.values()))
)
register_model(_VectorPointer)(models.PointerModel)


def _vector_at(start: Any) -> _VectorType:
    return _VectorType(start.lanes if isinstance(start, _VectorPointer) else LANES)


def _instruction(signature: Callable[..., Any], arity: int = 0) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits IR from (builder, signature, *operands) into one that compiled code can call.

    `signature` gives its Numba signature for the operands' types.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def typed(*operands: Any) -> Any:
            return signature(*operands), lambda context, builder, kinds, values: emit(builder, kinds, *values)

        by_arity = {
            1: lambda context, a: typed(a),
            2: lambda context, a, b: typed(a, b),
            3: lambda context, a, b, c: typed(a, b, c),
            4: lambda context, a, b, c, d: typed(a, b, c, d),
        }
        return cast(Callable[..., Any], intrinsic(by_arity[arity or signature.__code__.co_argcount]))

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _builtin(builder: Any, name: str, *registers: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{registers[0].type.count}f32", registers[0].type, *registers)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INT32(0)), empty, [0] * count)


def _registers(builder: Any, vector: _VectorType, value: Any) -> list[Any]:
    """The parts of a vector, or of a scalar broadcast to all its lanes."""
    if isinstance(value.type, ir.FloatType):
        return [_broadcast(builder, value, register.count) for register in vector.registers.values()]
    return [builder.extract_value(value, place) for place in range(len(vector.registers))]


def _address(builder: Any, start: Any, index: Any, lane: int, register: Any) -> Any:
    return builder.bitcast(builder.gep(builder.gep(start, [index]), [_INT32(lane)]), register.as_pointer())


def _pointer_to(context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


# Pointers spare the inner loops Numba's reference counts and its checks for negative indices.
pointer: Callable[[Any], Pointer] = intrinsic(_pointer_to)


@_instruction(lambda start, lanes: _VectorPointer(len(lanes))(start, lanes))
def with_lanes(builder: Any, signature: Any, start: Any, lanes: Any) -> Any:
    """The same place, read in vectors as long as the tuple `lanes`. Numba compiles anew for each length."""
    return start


@_instruction(lambda start: types.int64(start))
def lanes_of(builder: Any, signature: Any, start: Any) -> Any:
    return ir.IntType(64)(_vector_at(signature.args[0]).lanes)


@_instruction(lambda start, count: start(start, types.int64))
def advance(builder: Any, signature: Any, start: Any, count: Any) -> Any:
    return builder.gep(start, [count])


@_instruction(lambda start, index: _vector_at(start)(start, types.int64))
def load(builder: Any, signature: Any, start: Any, index: Any) -> Any:
    places = (_address(builder, start, index, *place) for place in signature.return_type.registers.items())
    return cgutils.make_anonymous_struct(builder, [builder.load(place, align=4) for place in places])


@_instruction(lambda start, index, values: types.none(start, types.int64, _vector_at(start)))
def store(builder: Any, signature: Any, start: Any, index: Any, values: Any) -> Any:
    vector = signature.args[2]
    for place, register in zip(vector.registers.items(), _registers(builder, vector, values), strict=True):
        builder.store(register, _address(builder, start, index, *place), align=4)


@_instruction(lambda start: types.none(start))
def prefetch(builder: Any, signature: Any, start: Any) -> Any:
    target = builder.bitcast(start, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), target, _INT32(0), _INT32(3), _INT32(1))


@_instruction(lambda value: _VectorType(LANES)(types.float32))
def splat(builder: Any, signature: Any, value: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, _registers(builder, signature.return_type, value))


@_instruction(lambda start: _vector_at(start)(start))
def zeros_for(builder: Any, signature: Any, start: Any) -> Any:
    return cgutils.make_anonymous_struct(
        builder, [register(None) for register in signature.return_type.registers.values()]
    )


@_instruction(lambda values: types.float32(values))
def total(builder: Any, signature: Any, values: Any) -> Any:
    eights = [
        _shuffle(builder, register, register, range(at, at + MIN_LANES))
        for register in _registers(builder, signature.args[0], values)
        for at in range(0, register.type.count, MIN_LANES)
    ]
    sums = reduce(builder.fadd, eights)
    result = _call(builder, f"llvm.vector.reduce.fadd.v{MIN_LANES}f32", ir.FloatType(), ir.FloatType()(-0.0), sums)
    result.fastmath.add("reassoc")
    return result


@_instruction(lambda out, out_step, source, source_step: types.none(out, types.int64, source, types.int64))
def transpose_8x8(builder: Any, signature: Any, out: Any, out_step: Any, source: Any, source_step: Any) -> Any:
    """Eight rows of eight numbers, by swapping the corners of ever smaller squares."""

    def row(start: Any, step: Any, index: int) -> Any:
        return _address(
            builder, start, builder.mul(step, step.type(index)), 0, ir.VectorType(ir.FloatType(), MIN_LANES)
        )

    rows = [builder.load(row(source, source_step, index), align=4) for index in range(MIN_LANES)]
    for side in 4, 2, 1:
        upper = [lane - side + MIN_LANES if lane & side else lane for lane in range(MIN_LANES)]
        lower = [lane + side for lane in upper]
        rows = [
            _shuffle(builder, rows[index & ~side], rows[index | side], lower if index & side else upper)
            for index in range(MIN_LANES)
        ]
    for index, values in enumerate(rows):
        builder.store(values, row(out, out_step, index), align=4)


@_instruction(lambda values, counter, rate: values(values, types.int64, types.float32))
def apply_dropout(builder: Any, signature: Any, values: Any, counter: Any, rate: Any) -> Any:
    """Zero each lane with probability `rate`. Lane i draws MurmurHash3's 32-bit finaliser of counter + i."""
    kept, vector = [], signature.return_type
    for first, register in zip(vector.registers, _registers(builder, vector, values), strict=True):
        count = register.type.count
        words = ir.VectorType(_INT32, count)
        word = builder.add(
            _broadcast(builder, builder.trunc(counter, _INT32), count), words([*range(first, first + count)])
        )
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
            word = builder.mul(builder.xor(word, builder.lshr(word, words(shift))), words(factor))
        draws = builder.sitofp(builder.lshr(word, words(8)), register.type)
        floor = _broadcast(builder, builder.fmul(rate, rate.type(2.0**24)), count)
        kept.append(builder.select(builder.fcmp_ordered(">", draws, floor), register, register.type(None)))
    return cgutils.make_anonymous_struct(builder, kept)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """An instruction on vectors and scalars, from a function that emits IR from (builder, *registers)."""

    def typed(*operands: Any) -> Any:
        vector = next(operand for operand in operands if isinstance(operand, _VectorType))
        return vector(*(vector if isinstance(operand, _VectorType) else types.float32 for operand in operands))

    def emit_all(builder: Any, signature: Any, *values: Any) -> Any:
        operands = (_registers(builder, signature.return_type, value) for value in values)
        return cgutils.make_anonymous_struct(builder, [emit(builder, *parts) for parts in zip(*operands, strict=True)])

    return _instruction(typed, emit.__code__.co_argcount - 1)(emit_all)


@_lanewise
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _builtin(builder, "fmuladd", a, b, c)


@_lanewise
def root(builder: Any, values: Any) -> Any:
    return _builtin(builder, "sqrt", values)


@_lanewise
def absolute(builder: Any, values: Any) -> Any:
    return _builtin(builder, "fabs", values)


@_lanewise
def where_above(builder: Any, tested: Any, floor: Any, values: Any) -> Any:
    """`values` in the lanes where `tested` exceeds `floor` (or is NaN, which must show), else zero."""
    return builder.select(builder.fcmp_unordered(">", tested, floor), values, values.type(None))


@_lanewise
def sigmoid(builder: Any, values: Any) -> Any:
    """1 / (1 + e^-x) to float32 precision, by a power of two and a short series. The input is clipped to ±30."""
    floats, words = values.type, ir.VectorType(_INT32, values.type.count)
    for side, limit in (">", 30.0), ("<", -30.0):
        values = builder.select(builder.fcmp_ordered(side, values, floats(limit)), floats(limit), values)
    # Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    rounder = floats(1.5 * 2**23 + 127)
    rounded = _builtin(builder, "fmuladd", values, floats(-1 / math.log(2)), rounder)
    rest = _builtin(builder, "fmuladd", builder.fsub(rounded, rounder), floats(math.log(2)), values)
    series = floats(1 / math.factorial(6))
    for power in range(5, -1, -1):
        series = _builtin(builder, "fmuladd", series, rest, floats((-1) ** power / math.factorial(power)))
    whole = builder.bitcast(builder.shl(builder.bitcast(rounded, words), words(23)), floats)
    return builder.fdiv(floats(1.0), _builtin(builder, "fmuladd", whole, series, floats(1.0)))


def _define_operator(symbol: Callable[[Any, Any], Any], name: str) -> None:
    instruction = _lanewise(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: instruction(a, b)) if _VectorType in (type(a), type(b)) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
