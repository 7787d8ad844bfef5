"""The product of matrices whose rows are whole SIMD vectors, as the LSTM keeps its gates. The MLP's are in tiles."""

from typing import NamedTuple

from equiprog.kernels import simd
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import Pointer, Vector, advance, lanes_of, load, multiply_add, store

# Tile sizes: the L1 cache holds one vector for each of TERMS terms, and the L2 cache ROWS rows of them.
TERMS, ROWS = 128, 256


class Matrix(NamedTuple):
    start: Pointer
    down: int  # from one row to the next
    across: int  # from one vector to the next; in the left factor of a product, from one number to the next


@compiled
def multiply(
    out: Matrix, left: Matrix, right: Matrix, rows: int, terms: int, width: int, accumulate: bool, biased: bool
) -> None:
    """out = left × right, plus what `out` holds if `accumulate`, or else the next row of `right` if `biased`."""
    lanes = lanes_of(right.start)
    for row in range(0, rows, ROWS):
        for term in range(0, max(terms, 1), TERMS):
            tile = Matrix(advance(left.start, row * left.down + term * left.across), left.down, left.across)
            for vector in range((width + lanes - 1) // lanes):
                columns = advance(right.start, vector * right.across)
                _multiply_tile(
                    advance(out.start, row * out.down + vector * out.across),
                    out.down,
                    tile,
                    advance(columns, term * right.down),
                    right.down,
                    min(ROWS, rows - row),
                    min(TERMS, terms - term),
                    accumulate or term > 0,
                    load(columns, terms * right.down) if biased else simd.zeros_for(columns),
                )


@compiled
def _multiply_tile(
    out: Pointer,
    out_step: int,
    left: Matrix,
    right: Pointer,
    right_step: int,
    rows: int,
    terms: int,
    accumulate: bool,
    start: Vector,
) -> None:
    for a in range(0, rows, 4):
        # Four rows at a time hide the multiplier's latency. A short last block repeats its last row.
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        if accumulate:
            sum_a, sum_b = load(out, a * out_step), load(out, b * out_step)
            sum_c, sum_d = load(out, c * out_step), load(out, d * out_step)
        else:
            sum_a = sum_b = sum_c = sum_d = start
        for term in range(terms):
            vector, column = load(right, term * right_step), advance(left.start, term * left.across)
            sum_a = multiply_add(column[a * left.down], vector, sum_a)
            sum_b = multiply_add(column[b * left.down], vector, sum_b)
            sum_c = multiply_add(column[c * left.down], vector, sum_c)
            sum_d = multiply_add(column[d * left.down], vector, sum_d)
        store(out, a * out_step, sum_a)
        store(out, b * out_step, sum_b)
        store(out, c * out_step, sum_c)
        store(out, d * out_step, sum_d)


@compiled
def transpose_rows(out: Pointer, source: Matrix, rows: int, width: int) -> None:
    """Transpose as many rows as a vector has lanes, or fewer: each column becomes one vector.

    It reads and writes eight at a time, so both sides need room up to the next multiple.
    """
    lanes = lanes_of(out)
    for column in range(0, width, simd.MIN_LANES):
        corner = advance(source.start, column // lanes * source.across + column % lanes)
        for row in range(0, rows, simd.MIN_LANES):
            target = advance(out, column * lanes + row)
            simd.transpose_8x8(target, lanes, advance(corner, row * source.down), source.down)
    for lane in range(rows, lanes):
        for column in range(width):
            out[column * lanes + lane] = 0
