"""A training batch's rows, gathered from the table. A synthetic row is the weighted sum of two sources."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import CACHE_LINE, Pointer, Vector, advance, few, load, multiply_add, pointer, prefetch
from equiprog.kernels.tiles import (
    QUAD,
    Panels,
    as_column,
    as_quads,
    load_first,
    store_both_ways,
    tile_of_rows,
    tiles_for,
)


class Batch(NamedTuple):
    numbers: Pointer  # the table's, with `columns` in a row
    columns: int
    codes: Pointer  # likewise, with `variables` in a row
    variables: int
    slots: int  # the most rows that it holds, padded to whole tiles
    rows: Pointer  # source × slot: the row of the table
    shares: Pointer  # source × slot
    outcomes: Pointer  # by slot
    weights: Pointer  # by slot: in the batch's mean loss


def random_order(count: int, random: np.random.Generator) -> Integers:
    return _shuffled(random.random(count))


@compiled
def _shuffled(draws: Floats) -> Integers:
    """Fisher-Yates, inside out, from one uniform draw per item."""
    order = np.empty(draws.size, np.int32)
    for position in range(draws.size):
        other = np.uint32(draws[position] * (position + 1))
        order[position] = order[other]
        order[other] = position
    return order


@compiled
def _prefetch_row(table: Pointer, width: int, row: int) -> None:
    """Of four-byte values. The processor finds the rest of a long row by itself."""
    line, first = CACHE_LINE // 4, advance(table, row * width)
    prefetch(first)
    prefetch(advance(first, min(tiles_for(width) * QUAD, 4 * line) - 1))
    if width > line:
        prefetch(advance(first, line))
        prefetch(advance(first, min(width - 1, 2 * line)))


@compiled
def prefetch_batches(batch: Batch, samples: Array, order: Pointer, size: int, remaining: int) -> None:
    """The rows of the batch that `order` starts with, and the samples of the one after it."""
    for position in range(size, min(2 * size, remaining)):
        # A sample can lie across two cache lines.
        prefetch(advance(pointer(samples), order[position]))
        prefetch(advance(pointer(samples), order[position] + 1))
    for position in range(few(min(size, remaining))):
        row = samples[np.uint32(order[position])]["row"]
        _prefetch_row(batch.numbers, batch.columns, row)
        _prefetch_row(batch.codes, batch.variables, row)


@compiled
def take_samples(batch: Batch, samples: Array, order: Pointer, rows: int) -> int:
    """Fill the slots from the first `rows` samples in `order`. Return the number of sources."""
    blended, scale = False, np.float32(1 / rows)
    for slot in range(few(rows)):
        sample = samples[np.uint32(order[slot])]
        batch.rows[slot], batch.rows[batch.slots + slot] = sample["row"], sample["partner"]
        batch.shares[slot], batch.shares[batch.slots + slot] = np.float32(1) - sample["share"], sample["share"]
        batch.outcomes[slot], batch.weights[slot] = sample["outcome"], sample["weight"] * scale
        blended |= sample["share"] != 0
    for slot in range(rows, tiles_for(rows) * QUAD):
        batch.weights[slot] = 0
    return 2 if blended else 1


@compiled
def _four_rows(table: Pointer, width: int, rows: Pointer) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    a, b = advance(table, rows[0] * width), advance(table, rows[1] * width)
    return a, b, advance(table, rows[2] * width), advance(table, rows[3] * width)


@compiled
def codes_of(batch: Batch, slot: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    """Of four slots."""
    return _four_rows(batch.codes, batch.variables, advance(batch.rows, slot))


@compiled
def _numbers(rows: tuple[Pointer, Pointer, Pointer, Pointer], at: int, count: int) -> Vector:
    """The tile from column `at` on, of rows that hold `count` numbers."""
    (a, b, c, d), left = rows, count - at
    if left >= QUAD:
        return tile_of_rows(load(a, at), load(b, at), load(c, at), load(d, at))
    a, b, c, d = advance(a, at), advance(b, at), advance(c, at), advance(d, at)
    return tile_of_rows(load_first(a, left), load_first(b, left), load_first(c, left), load_first(d, left))


@compiled
def gather_numbers(batch: Batch, rows: int, sources: int, out: Panels, transpose: Panels) -> None:
    for row in range(few(tiles_for(rows))):
        slot, partner = row * QUAD, batch.slots + row * QUAD
        first = _four_rows(as_quads(batch.numbers), batch.columns, advance(batch.rows, slot))
        for column in range(tiles_for(batch.columns)):
            tile = _numbers(first, column * QUAD, batch.columns)
            if sources > 1:
                second = _four_rows(as_quads(batch.numbers), batch.columns, advance(batch.rows, partner))
                shares = as_column(load(as_quads(batch.shares), partner))
                tile = multiply_add(shares, _numbers(second, column * QUAD, batch.columns) - tile, tile)
            store_both_ways(out, transpose, row, column, tile)
