"""The matrix product that the kernels are built on."""

from equiprog.arrays import compiled
from equiprog.models.strips import LANES, Pointer, Strip, advance, load, multiply_add, splat, store


@compiled
def strips_of(width: int) -> int:
    return (width + LANES - 1) // LANES


@compiled
def multiply(
    out: Pointer,
    out_step: int,
    rows: int,
    left: Pointer,
    row_step: int,
    term_step: int,
    terms: int,
    right: Pointer,
    right_step: int,
    start: Strip | None,
) -> None:
    """out[row] = start + the sum over terms of left[row, term] × right[term], one strip wide.

    Without a start, the sum is added to what `out` holds.
    """
    for a in range(0, rows, 4):
        # Four rows at a time hide the multiplier's latency. A short last block repeats its last row.
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        if start is None:
            sum_a, sum_b = load(out, a * out_step), load(out, b * out_step)
            sum_c, sum_d = load(out, c * out_step), load(out, d * out_step)
        else:
            sum_a = sum_b = sum_c = sum_d = start
        for term in range(terms):
            strip, column = load(right, term * right_step), advance(left, term * term_step)
            sum_a = multiply_add(splat(column[a * row_step]), strip, sum_a)
            sum_b = multiply_add(splat(column[b * row_step]), strip, sum_b)
            sum_c = multiply_add(splat(column[c * row_step]), strip, sum_c)
            sum_d = multiply_add(splat(column[d * row_step]), strip, sum_d)
        store(out, a * out_step, sum_a)
        store(out, b * out_step, sum_b)
        store(out, c * out_step, sum_c)
        store(out, d * out_step, sum_d)
