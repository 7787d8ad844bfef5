"""The matrix product that the kernels are built on."""

from typing import NamedTuple

from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import (
    OCTET,
    Pointer,
    Vector,
    advance,
    lanes_of,
    load,
    multiply_add,
    store,
    transpose_octets,
    zeros_for,
)

# The first cache level holds a strip of so many terms, and the second so many rows of them.
TERMS, ROWS = 128, 256


class Matrix(NamedTuple):
    start: Pointer
    down: int  # from one row to the next
    across: int  # from one strip to the next; in the left factor of a product, from one number to the next


@compiled
def multiply(
    out: Matrix, left: Matrix, right: Matrix, rows: int, terms: int, width: int, adding: bool, biased: bool
) -> None:
    """out = left × right, plus what `out` holds if `adding`, or else the next row of `right` if `biased`."""
    lanes = lanes_of(right.start)
    for row in range(0, rows, ROWS):
        for term in range(0, max(terms, 1), TERMS):
            own_left = Matrix(advance(left.start, row * left.down + term * left.across), left.down, left.across)
            for strip in range((width + lanes - 1) // lanes):
                own_right = advance(right.start, strip * right.across)
                _multiply_strip(
                    advance(out.start, row * out.down + strip * out.across),
                    out.down,
                    own_left,
                    advance(own_right, term * right.down),
                    right.down,
                    min(ROWS, rows - row),
                    min(TERMS, terms - term),
                    adding or term > 0,
                    load(own_right, terms * right.down) if biased else zeros_for(own_right),
                )


@compiled
def _multiply_strip(
    out: Pointer,
    out_step: int,
    left: Matrix,
    right: Pointer,
    right_step: int,
    rows: int,
    terms: int,
    adding: bool,
    start: Vector,
) -> None:
    for a in range(0, rows, 4):
        # Four rows at a time hide the multiplier's latency. A short last block repeats its last row.
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        if adding:
            sum_a, sum_b = load(out, a * out_step), load(out, b * out_step)
            sum_c, sum_d = load(out, c * out_step), load(out, d * out_step)
        else:
            sum_a = sum_b = sum_c = sum_d = start
        for term in range(terms):
            strip, column = load(right, term * right_step), advance(left.start, term * left.across)
            sum_a = multiply_add(column[a * left.down], strip, sum_a)
            sum_b = multiply_add(column[b * left.down], strip, sum_b)
            sum_c = multiply_add(column[c * left.down], strip, sum_c)
            sum_d = multiply_add(column[d * left.down], strip, sum_d)
        store(out, a * out_step, sum_a)
        store(out, b * out_step, sum_b)
        store(out, c * out_step, sum_c)
        store(out, d * out_step, sum_d)


@compiled
def transpose_strip(out: Pointer, source: Matrix, rows: int, width: int) -> None:
    """Up to a strip's worth of rows become a strip for each of their columns.

    It reads and writes eight at a time, so both sides need room up to the next multiple.
    """
    lanes = lanes_of(out)
    for column in range(0, width, OCTET):
        own = advance(source.start, column // lanes * source.across + column % lanes)
        for row in range(0, rows, OCTET):
            transpose_octets(advance(out, column * lanes + row), lanes, advance(own, row * source.down), source.down)
    for lane in range(rows, lanes):
        for column in range(width):
            out[column * lanes + lane] = 0
