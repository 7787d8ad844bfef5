"""Matrices cut into tiles of 4 × 4, and their product.

One SIMD vector holds a tile, as four quads: its rows. So a layer of 20 units on a batch of 20 fills every lane, where
whole rows would fill 20 of 32. A panel is four columns of a matrix, row after row, and thus a column of tiles.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from equiprog.kernels.compiler import compiled, compiled_once
from equiprog.kernels.intrinsics import (
    HAS_AVX512,
    INT32,
    VectorType,
    address,
    broadcast,
    builtin,
    call,
    instruction,
    shuffle,
)
from equiprog.kernels.simd import Pointer, Vector, advance, few, in_vectors_of, load, store

QUAD, TILE = 4, 16
# A product keeps so many tiles of sums in registers, beside their operands.
BLOCK_ROWS, BLOCK_COLUMNS = 5 if HAS_AVX512 else 1, 5

_QUAD_IR, _TILE_IR = (ir.VectorType(ir.FloatType(), lanes) for lanes in (QUAD, TILE))
_REPEATED = [column for _ in range(QUAD) for column in range(QUAD)]
_SPREAD = [row for row in range(QUAD) for _ in range(QUAD)]


class Panels(NamedTuple):
    start: Pointer  # of tiles
    pitch: int  # from one panel to the next


def _rearrangement(lanes: Sequence[int], arity: int = 1) -> Callable[..., Vector]:
    """An instruction that picks these lanes from one vector, or from two laid end to end."""

    def emit(builder: Any, signature: Any, *vectors: Any) -> Any:
        first, last = (builder.extract_value(vectors[place], 0) for place in (0, -1))
        return cgutils.make_anonymous_struct(builder, [shuffle(builder, first, last, lanes)])

    return instruction(lambda *vectors: VectorType(len(lanes))(*vectors), arity)(emit)


as_quads, as_tiles = in_vectors_of(QUAD), in_vectors_of(TILE)
as_row = _rearrangement(_REPEATED)  # a tile with this quad in every row
as_column = _rearrangement(_SPREAD)  # a tile with this quad in every column
transposed = _rearrangement([QUAD * column + row for row, column in zip(_SPREAD, _REPEATED, strict=True)])
_first_row = _rearrangement(range(QUAD))
_swap_1, _swap_2, _swap_4, _swap_8 = (_rearrangement([lane ^ bit for lane in range(TILE)]) for bit in (1, 2, 4, 8))
_column_0, _column_1, _column_2, _column_3 = (
    _rearrangement([QUAD * row + at for row in _SPREAD]) for at in range(QUAD)
)
_joined_quads, _joined_pairs = (_rearrangement(range(lanes), arity=2) for lanes in (2 * QUAD, TILE))
_even_quads, _odd_quads = (
    _rearrangement([lane for lane in range(2 * TILE) if lane // QUAD % 2 == parity], arity=2) for parity in (0, 1)
)


@compiled
def row_sums(tile: Vector) -> Vector:
    """A tile with each row's sum in all of the row."""
    pairs = tile + _swap_1(tile)
    return pairs + _swap_2(pairs)


@compiled
def column_sums(tile: Vector) -> Vector:
    """As a quad."""
    pairs = tile + _swap_8(tile)
    return _first_row(pairs + _swap_4(pairs))


@compiled
def columns_of(tile: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Each as a tile that has it in every column."""
    return _column_0(tile), _column_1(tile), _column_2(tile), _column_3(tile)


@compiled
def tile_of_rows(a: Vector, b: Vector, c: Vector, d: Vector) -> Vector:
    return _joined_pairs(_joined_quads(a, b), _joined_quads(c, d))


@instruction(lambda a, b, c, d: VectorType(TILE)(*[types.float32] * QUAD))
def tile_with_row(builder: Any, signature: Any, *numbers: Any) -> Any:
    """These four numbers in every row."""
    quad = _QUAD_IR(None)
    for place, number in enumerate(numbers):
        quad = builder.insert_element(quad, number, INT32(place))
    return cgutils.make_anonymous_struct(builder, [shuffle(builder, quad, quad, _REPEATED)])


@compiled
def exchange_quads(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Turns four rows of 16 numbers into their four tiles, and four tiles into their rows."""
    even_ab, odd_ab, even_cd, odd_cd = _even_quads(a, b), _odd_quads(a, b), _even_quads(c, d), _odd_quads(c, d)
    return (
        _even_quads(even_ab, even_cd),
        _even_quads(odd_ab, odd_cd),
        _odd_quads(even_ab, even_cd),
        _odd_quads(odd_ab, odd_cd),
    )


@instruction(lambda start, count: VectorType(QUAD)(start, types.int64))
def load_first(builder: Any, signature: Any, start: Any, count: Any) -> Any:
    """A quad, of which all but the first `count` numbers are zero and are not read."""
    limit = broadcast(builder, builder.trunc(count, INT32), QUAD)
    wanted = builder.icmp_signed("<", limit.type([*range(QUAD)]), limit)
    source = builder.bitcast(start, _QUAD_IR.as_pointer())
    loaded = call(builder, f"llvm.masked.load.v{QUAD}f32.p0", _QUAD_IR, source, INT32(4), wanted, _QUAD_IR(None))
    return cgutils.make_anonymous_struct(builder, [loaded])


@compiled
def tile_at(matrix: Panels, row: int, column: int) -> Pointer:
    """Both count tiles."""
    return advance(matrix.start, column * matrix.pitch + row * TILE)


@compiled
def store_both_ways(matrix: Panels, transpose: Panels, row: int, column: int, tile: Vector) -> None:
    store(tile_at(matrix, row, column), 0, tile)
    store(tile_at(transpose, column, row), 0, transposed(tile))


@compiled
def tiles_for(count: int) -> int:
    return (count + QUAD - 1) >> 2


def _emit_block(builder: Any, matrices: Sequence[Any], terms: Any, rows: int, columns: int) -> None:
    def place(matrix: Any, panel: int, offset: Any, kind: Any) -> Any:
        start, pitch = cgutils.unpack_tuple(builder, matrix, 2)
        return address(builder, builder.gep(start, [builder.mul(pitch, pitch.type(panel))]), offset, 0, kind)

    def operand(matrix: Any, panel: int, term: Any, lanes: Sequence[int]) -> Any:
        quad = builder.load(place(matrix, panel, builder.mul(term, term.type(QUAD)), _QUAD_IR), align=4)
        return shuffle(builder, quad, quad, lanes)

    out, left, right = matrices
    sums = {tile: cgutils.alloca_once_value(builder, _TILE_IR(None)) for tile in product(range(rows), range(columns))}
    with cgutils.for_range(builder, terms) as loop:
        across = [operand(right, column, loop.index, _REPEATED) for column in range(columns)]
        for row in range(rows):
            down = operand(left, row, loop.index, _SPREAD)
            for column in range(columns):
                total = sums[row, column]
                builder.store(builtin(builder, "fmuladd", down, across[column], builder.load(total)), total)
    for (row, column), total in sums.items():
        builder.store(builder.load(total), place(out, column, terms.type(row * TILE), _TILE_IR), align=4)


@instruction(lambda matrices, terms, rows, columns: types.none(matrices, types.int64, types.int64, types.int64))
def _multiply_in_registers(builder: Any, signature: Any, matrices: Any, terms: Any, rows: Any, columns: Any) -> None:
    """Each shape of block gets a loop of its own, since registers cannot be indexed."""
    done = builder.append_basic_block()
    by_shape = builder.switch(builder.add(builder.mul(rows, rows.type(BLOCK_COLUMNS)), columns), done)
    for height, width in product(range(1, BLOCK_ROWS + 1), range(1, BLOCK_COLUMNS + 1)):
        case = builder.append_basic_block()
        by_shape.add_case(height * BLOCK_COLUMNS + width, case)
        builder.position_at_end(case)
        _emit_block(builder, cgutils.unpack_tuple(builder, matrices), terms, height, width)
        builder.branch(done)
    builder.position_at_end(done)


@compiled_once
def _multiply_block(out: Panels, left: Panels, right: Panels, terms: int, rows: int, columns: int) -> None:
    _multiply_in_registers((out, left, right), terms, rows, columns)


@compiled
def _next_block(remaining: int, most: int) -> int:
    """The last two blocks share what remains, since a thin one is slow."""
    if remaining <= most:
        return remaining
    return (remaining + 1) >> 1 if remaining < 2 * most else most


@compiled
def multiply(out: Panels, left: Panels, right: Panels, terms: int, rows: int, columns: int) -> None:
    """out = transpose(left) × right, over their first `terms` rows. `rows` and `columns` count the tiles of `out`."""
    column = 0
    while column < columns:
        row, width = 0, _next_block(columns - column, BLOCK_COLUMNS)
        while row < rows:
            height = _next_block(rows - row, BLOCK_ROWS)
            block = Panels(tile_at(out, row, column), out.pitch)
            down, across = Panels(tile_at(left, 0, row), left.pitch), Panels(tile_at(right, 0, column), right.pitch)
            _multiply_block(block, down, across, terms, height, width)
            row += height
        column += width


@compiled
def transpose(out: Panels, source: Panels, rows: int, columns: int) -> None:
    """Both count the tiles of `source`."""
    for column in range(few(columns)):
        for row in range(rows):
            store(tile_at(out, column, row), 0, transposed(load(tile_at(source, row, column), 0)))
