"""Numba types for SIMD vectors, and the means to define instructions on them in portable LLVM IR."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# The usual width. Four vectors of running sums must fit the register file beside their operands.
LANES = 32 if HAS_AVX512 else 16

INT32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes

    @property
    def registers(self) -> dict[int, Any]:
        """The LLVM types that hold it, by first lane. None is wider than a processor's register."""
        return {at: ir.VectorType(ir.FloatType(), min(16, self.lanes - at)) for at in range(0, self.lanes, 16)}


class VectorPointer(types.CPointer):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(types.float32)
        self.name, self.lanes = f"float32x{lanes}*", lanes

    @property
    def key(self) -> int:
        return self.lanes


register_model(VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.LiteralStructType(kind.registers.values()))
)
register_model(VectorPointer)(models.PointerModel)


def vector_at(start: Any) -> VectorType:
    return VectorType(start.lanes if isinstance(start, VectorPointer) else LANES)


def instruction(signature: Callable[..., Any], arity: int = 0) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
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


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def builtin(builder: Any, name: str, *registers: Any) -> Any:
    return call(builder, f"llvm.{name}.v{registers[0].type.count}f32", registers[0].type, *registers)


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))


def broadcast(builder: Any, value: Any, count: int) -> Any:
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, value, INT32(0)), empty, [0] * count)


def registers_of(builder: Any, vector: VectorType, value: Any) -> list[Any]:
    """The parts of a vector, or of a scalar broadcast to all its lanes."""
    if isinstance(value.type, ir.FloatType):
        return [broadcast(builder, value, register.count) for register in vector.registers.values()]
    return [builder.extract_value(value, place) for place in range(len(vector.registers))]


def address(builder: Any, start: Any, index: Any, lane: int, register: Any) -> Any:
    return builder.bitcast(builder.gep(builder.gep(start, [index]), [INT32(lane)]), register.as_pointer())


def lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """An instruction on vectors and scalars, from a function that emits IR from (builder, *registers)."""

    def typed(*operands: Any) -> Any:
        vector = next(operand for operand in operands if isinstance(operand, VectorType))
        return vector(*(vector if isinstance(operand, VectorType) else types.float32 for operand in operands))

    def emit_all(builder: Any, signature: Any, *values: Any) -> Any:
        operands = (registers_of(builder, signature.return_type, value) for value in values)
        return cgutils.make_anonymous_struct(builder, [emit(builder, *parts) for parts in zip(*operands, strict=True)])

    return instruction(typed, emit.__code__.co_argcount - 1)(emit_all)
