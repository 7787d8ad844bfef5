"""Exact nearest neighbours over the encoded columns: by brute force, unless a k-d tree is faster.

The one-hot columns are not written out. Two rows that differ in a category differ in two of them, so their squared
distance is that of their numbers plus twice the count of unequal codes. Each pair is measured once, for both rows.
"""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Float32Array, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training
from equiprog.kernels import simd
from equiprog.kernels.compiler import compiled
from equiprog.kernels.layout import aligned_zeros
from equiprog.kernels.simd import LANES, Pointer, Vector, advance, load, pointer, splat, store, where_above
from equiprog.methods.neighbours.result import KEPT, Neighbours, Search
from equiprog.methods.neighbours.tree import search_by_tree, tree_is_faster

# Pairs are measured BLOCK rows by TILE events at a time, so that their columns stay in the processor's cache.
BLOCK, TILE = 16, 512
# Few pairs are near, so they are ruled out this many at a time.
RUN = 4 * LANES


class _Tile(NamedTuple):
    rows: Integers
    numbers: Float32Array  # vector × column × lane
    codes: Integers  # variable × slot


def search(kind: Search, inputs: ModelInputs, training: Training) -> Neighbours:
    """Among training rows. Rare levels that are pooled count as one level."""
    events, table = np.flatnonzero(training.outcome), inputs.flattened(training.rows)
    if tree_is_faster(table, training.outcome):
        return search_by_tree(kind, table, training.outcome)
    within, numbers = kind == "events", table.numbers
    others = events if within else np.flatnonzero(~training.outcome)
    positions = np.zeros((len(training.rows), KEPT), np.int32)
    squares = np.full(positions.shape, np.inf, np.float32)
    if within:
        positions[events, 0], squares[events, 0] = events, 0
    # One narrow type for codes and for their counts lets an instruction compare many at once.
    codes: Array = table.codes.astype(np.uint16 if table.levels < 2**16 else np.uint32)
    vectors = aligned_zeros(TILE // LANES, numbers.shape[1], LANES)
    for start in range(0, len(events), TILE):
        rows = events[start : start + TILE]
        padded = np.resize(rows, TILE)
        for first in range(0, len(rows), LANES):
            vectors[first // LANES] = numbers[padded[first : first + LANES]].T
        tile = _Tile(rows, vectors, np.ascontiguousarray(codes[padded].T))
        _measure(others[: start + TILE] if within else others, numbers, codes, tile, within, positions, squares)
    return Neighbours(positions, np.sqrt(squares))


@compiled
def _measure(
    rows: Integers,
    numbers: Float32Array,
    codes: Integers,
    tile: _Tile,
    within: bool,
    positions: Integers,
    squares: Float32Array,
) -> None:
    """Compare each of `rows` with each row of the tile. `within` one class, a pair counts once."""
    measured, unequal = np.zeros((BLOCK, TILE), np.float32), np.empty(TILE, codes.dtype)
    furthest = np.zeros(TILE, np.float32)
    for slot in range(tile.rows.size):
        furthest[slot] = squares[tile.rows[slot], KEPT - 1]
    for index, row in enumerate(rows):
        if index % BLOCK == 0:
            _square_differences(numbers, rows[index : index + BLOCK], tile, pointer(measured))
        to_tile, row_furthest = advance(pointer(measured), index % BLOCK * TILE), squares[row, KEPT - 1]
        if codes.shape[1]:
            _add_categories(codes, row, tile.codes, unequal, to_tile)
        for run in range(0, tile.rows.size, RUN):
            if not _any_near(to_tile, pointer(furthest), row_furthest, run, RUN):
                continue
            for first in range(run, run + RUN, LANES):
                if not _any_near(to_tile, pointer(furthest), row_furthest, first, LANES):
                    continue
                for slot in range(first, min(first + LANES, tile.rows.size)):
                    if to_tile[slot] >= max(row_furthest, furthest[slot]) or (within and tile.rows[slot] <= row):
                        continue
                    if to_tile[slot] < row_furthest:
                        row_furthest = _insert(positions, squares, row, tile.rows[slot], to_tile[slot])
                    if to_tile[slot] < furthest[slot]:
                        furthest[slot] = _insert(positions, squares, tile.rows[slot], row, to_tile[slot])


@compiled
def _square_differences(numbers: Float32Array, rows: Integers, tile: _Tile, out: Pointer) -> None:
    (_, columns, lanes), last, values = tile.numbers.shape, rows.size - 1, pointer(numbers)
    for first in range(0, tile.rows.size, LANES):
        vectors = advance(pointer(tile.numbers), first * columns)
        for a in range(0, rows.size, 4):
            # Four rows share each load. A short last block repeats its last row.
            row_a, row_b = advance(values, rows[a] * columns), advance(values, rows[min(a + 1, last)] * columns)
            row_c = advance(values, rows[min(a + 2, last)] * columns)
            row_d = advance(values, rows[min(a + 3, last)] * columns)
            sum_a = sum_b = sum_c = sum_d = splat(0.0)
            column = at = 0
            # LLVM unrolls a loop whose step it knows, and then the sums no longer fit AVX2's registers.
            while at < columns * lanes:
                vector = load(vectors, at)
                sum_a = _add_square(sum_a, vector - splat(row_a[column]))
                sum_b = _add_square(sum_b, vector - splat(row_b[column]))
                sum_c = _add_square(sum_c, vector - splat(row_c[column]))
                sum_d = _add_square(sum_d, vector - splat(row_d[column]))
                column, at = column + 1, at + lanes
            store(out, a * TILE + first, sum_a)
            store(out, (a + 1) * TILE + first, sum_b)
            store(out, (a + 2) * TILE + first, sum_c)
            store(out, (a + 3) * TILE + first, sum_d)


@compiled
def _add_square(so_far: Vector, gap: Vector) -> Vector:
    return simd.multiply_add(gap, gap, so_far)


@compiled
def _add_categories(codes: Integers, row: int, tile: Integers, unequal: Array, out: Pointer) -> None:
    unequal[:] = 0
    for variable in range(codes.shape[1]):
        code = codes[row, variable]
        for slot in range(TILE):
            unequal[slot] += tile[variable, slot] != code
    for slot in range(TILE):
        out[slot] += np.float32(2) * np.float32(unequal[slot])


@compiled
def _any_near(measured: Pointer, furthest: Pointer, row_furthest: float, first: int, count: int) -> bool:
    near, ones = splat(0.0), splat(1.0)
    for at in range(first, first + count, LANES):
        squares = load(measured, at)
        near = near + where_above(splat(row_furthest), squares, ones) + where_above(load(furthest, at), squares, ones)
    return bool(simd.total(near))


@compiled
def _insert(positions: Integers, squares: Float32Array, row: int, neighbour: int, square: float) -> np.float32:
    """Put it among the row's nearest, and return the distance that the next must beat."""
    at = KEPT - 1
    while at and square < squares[row, at - 1]:
        positions[row, at], squares[row, at] = positions[row, at - 1], squares[row, at - 1]
        at -= 1
    positions[row, at], squares[row, at] = neighbour, square
    return np.float32(squares[row, KEPT - 1])
