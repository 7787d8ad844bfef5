"""A strip is a row of float32 lanes that Numba keeps in vector registers.

LLVM will not vectorise loops as short as a 20-unit layer, nor keep their sums in registers. These
instructions say so outright, in portable LLVM IR. They work only inside compiled functions.
A strip is as wide as the pointer that it was loaded from says, and a number beside a strip stands in every lane.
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

# The usual width. Four strips of running sums must fit the register file beside their operands.
LANES = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
# Every width is a multiple of this.
OCTET = 8
CACHE_LINE = 64

_INT32 = ir.IntType(32)


class _StripType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(f"strip_{lanes}")
        self.lanes = lanes

    @property
    def vectors(self) -> dict[int, Any]:
        """By first lane. LLVM would take a vector of 24 lanes apart into numbers."""
        return {at: ir.VectorType(ir.FloatType(), min(16, self.lanes - at)) for at in range(0, self.lanes, 16)}


class _StripPointer(types.CPointer):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(types.float32)
        self.name, self.lanes = f"strips{lanes}", lanes

    @property
    def key(self) -> int:
        return self.lanes


register_model(_StripType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.LiteralStructType(kind.vectors.values()))
)
register_model(_StripPointer)(models.PointerModel)


def _strip_at(start: Any) -> _StripType:
    return _StripType(start.lanes if isinstance(start, _StripPointer) else LANES)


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


def _builtin(builder: Any, name: str, *vectors: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{vectors[0].type.count}f32", vectors[0].type, *vectors)


def _shuffle(builder: Any, one: Any, other: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INT32(0)), empty, [0] * count)


def _vectors(builder: Any, strip: _StripType, value: Any) -> list[Any]:
    """Of a strip, or of a number in all its lanes."""
    if isinstance(value.type, ir.FloatType):
        return [_broadcast(builder, value, vector.count) for vector in strip.vectors.values()]
    return [builder.extract_value(value, place) for place in range(len(strip.vectors))]


def _address(builder: Any, start: Any, index: Any, lane: int, vector: Any) -> Any:
    return builder.bitcast(builder.gep(builder.gep(start, [index]), [_INT32(lane)]), vector.as_pointer())


def _pointer_to(context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


# Pointers spare the inner loops Numba's reference counts and its checks for negative indices.
pointer: Callable[[Any], Pointer] = intrinsic(_pointer_to)


@_instruction(lambda start, lanes: _StripPointer(len(lanes))(start, lanes))
def in_strips(builder: Any, signature: Any, start: Any, lanes: Any) -> Any:
    """The same place, read in strips as long as the tuple `lanes`. Numba compiles anew for each length."""
    return start


@_instruction(lambda start: types.int64(start))
def lanes_of(builder: Any, signature: Any, start: Any) -> Any:
    return ir.IntType(64)(_strip_at(signature.args[0]).lanes)


@_instruction(lambda start, count: start(start, types.int64))
def advance(builder: Any, signature: Any, start: Any, count: Any) -> Any:
    return builder.gep(start, [count])


@_instruction(lambda start, index: _strip_at(start)(start, types.int64))
def load(builder: Any, signature: Any, start: Any, index: Any) -> Any:
    places = (_address(builder, start, index, *place) for place in signature.return_type.vectors.items())
    return cgutils.make_anonymous_struct(builder, [builder.load(place, align=4) for place in places])


@_instruction(lambda start, index, values: types.none(start, types.int64, _strip_at(start)))
def store(builder: Any, signature: Any, start: Any, index: Any, values: Any) -> Any:
    strip = signature.args[2]
    for place, vector in zip(strip.vectors.items(), _vectors(builder, strip, values), strict=True):
        builder.store(vector, _address(builder, start, index, *place), align=4)


@_instruction(lambda start: types.none(start))
def prefetch(builder: Any, signature: Any, start: Any) -> Any:
    target = builder.bitcast(start, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), target, _INT32(0), _INT32(3), _INT32(1))


@_instruction(lambda value: _StripType(LANES)(types.float32))
def splat(builder: Any, signature: Any, value: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, _vectors(builder, signature.return_type, value))


@_instruction(lambda start: _strip_at(start)(start))
def zeros_for(builder: Any, signature: Any, start: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [vector(None) for vector in signature.return_type.vectors.values()])


@_instruction(lambda values: types.float32(values))
def total(builder: Any, signature: Any, values: Any) -> Any:
    octets = [
        _shuffle(builder, vector, vector, range(at, at + OCTET))
        for vector in _vectors(builder, signature.args[0], values)
        for at in range(0, vector.type.count, OCTET)
    ]
    sums = reduce(builder.fadd, octets)
    result = _call(builder, f"llvm.vector.reduce.fadd.v{OCTET}f32", ir.FloatType(), ir.FloatType()(-0.0), sums)
    result.fastmath.add("reassoc")
    return result


@_instruction(lambda out, out_step, source, source_step: types.none(out, types.int64, source, types.int64))
def transpose_octets(builder: Any, signature: Any, out: Any, out_step: Any, source: Any, source_step: Any) -> Any:
    """Eight rows of eight numbers, by swapping the corners of ever smaller squares."""

    def row(start: Any, step: Any, index: int) -> Any:
        return _address(builder, start, builder.mul(step, step.type(index)), 0, ir.VectorType(ir.FloatType(), OCTET))

    rows = [builder.load(row(source, source_step, index), align=4) for index in range(OCTET)]
    for side in 4, 2, 1:
        upper = [lane - side + OCTET if lane & side else lane for lane in range(OCTET)]
        lower = [lane + side for lane in upper]
        rows = [
            _shuffle(builder, rows[index & ~side], rows[index | side], lower if index & side else upper)
            for index in range(OCTET)
        ]
    for index, values in enumerate(rows):
        builder.store(values, row(out, out_step, index), align=4)


@_instruction(lambda values, counter, share: values(values, types.int64, types.float32))
def thinned(builder: Any, signature: Any, values: Any, counter: Any, share: Any) -> Any:
    """With about `share` of the lanes zero. Lane i draws MurmurHash3's 32-bit finaliser of counter + i."""
    kept, strip = [], signature.return_type
    for first, vector in zip(strip.vectors, _vectors(builder, strip, values), strict=True):
        count = vector.type.count
        words = ir.VectorType(_INT32, count)
        word = builder.add(
            _broadcast(builder, builder.trunc(counter, _INT32), count), words([*range(first, first + count)])
        )
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
            word = builder.mul(builder.xor(word, builder.lshr(word, words(shift))), words(factor))
        draws = builder.sitofp(builder.lshr(word, words(8)), vector.type)
        floor = _broadcast(builder, builder.fmul(share, share.type(2.0**24)), count)
        kept.append(builder.select(builder.fcmp_ordered(">", draws, floor), vector, vector.type(None)))
    return cgutils.make_anonymous_struct(builder, kept)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """An instruction on strips and numbers, from a function that emits IR from (builder, *vectors)."""

    def typed(*operands: Any) -> Any:
        strip = next(operand for operand in operands if isinstance(operand, _StripType))
        return strip(*(strip if isinstance(operand, _StripType) else types.float32 for operand in operands))

    def emit_all(builder: Any, signature: Any, *values: Any) -> Any:
        operands = (_vectors(builder, signature.return_type, value) for value in values)
        return cgutils.make_anonymous_struct(builder, [emit(builder, *own) for own in zip(*operands, strict=True)])

    return _instruction(typed, emit.__code__.co_argcount - 1)(emit_all)


@_lanewise
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _builtin(builder, "fmuladd", a, b, c)


@_lanewise
def root(builder: Any, values: Any) -> Any:
    return _builtin(builder, "sqrt", values)


@_lanewise
def magnitude(builder: Any, values: Any) -> Any:
    return _builtin(builder, "fabs", values)


@_lanewise
def where_above(builder: Any, tested: Any, floor: Any, values: Any) -> Any:
    """`values` in the lanes where `tested` exceeds `floor` (or is NaN, which must show), else zero."""
    return builder.select(builder.fcmp_unordered(">", tested, floor), values, values.type(None))


@_lanewise
def sigmoid(builder: Any, values: Any) -> Any:
    """1 / (1 + e^-x) to float32 precision, by a power of two and a short series. Beyond ±30 it is level."""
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
    overload(symbol)(lambda a, b: (lambda a, b: instruction(a, b)) if _StripType in (type(a), type(b)) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
