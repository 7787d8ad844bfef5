"""Exact nearest neighbours over the encoded columns, without writing the one-hot ones out.

Two rows that differ in a category differ in two one-hot columns, so their squared distance is that of
their numbers plus twice the count of unequal codes. Each pair is measured once, and offered to both rows.
"""

import numpy as np

from equiprog.arrays import Array, Integers, Singles, compiled
from equiprog.corrections.neighbours import KEPT, Neighbours, Search
from equiprog.models.inputs import Inputs
from equiprog.models.strips import LANES, Pointer, aligned_zeros, load, multiply_add, pointer, splat, store
from equiprog.partition import Training

# The rows that one row is measured against at a time. Their columns stay in the processor's cache.
TILE = 512


def search(kind: Search, inputs: Inputs, training: Training) -> Neighbours:
    """Among training rows, where every level is a seen one."""
    events = np.flatnonzero(training.outcome)
    others = events if kind == "events" else np.flatnonzero(~training.outcome)
    positions = np.zeros((len(training.rows), KEPT), np.int32)
    squares = np.full(positions.shape, np.inf, np.float32)
    if kind == "events":
        positions[events, 0], squares[events, 0] = events, 0
    numbers, codes = inputs.numbers[training.rows], inputs.codes[training.rows]
    # One narrow type for codes and for their counts lets an instruction compare many at once.
    codes = codes.astype(np.uint16 if inputs.levels < 2**16 else np.uint32)
    tile_numbers, tile_codes = aligned_zeros(numbers.shape[1], TILE), np.zeros((codes.shape[1], TILE), codes.dtype)
    for start in range(0, len(events), TILE):
        tile = events[start : start + TILE]
        tile_numbers[:, : len(tile)], tile_codes[:, : len(tile)] = numbers[tile].T, codes[tile].T
        earlier = others[: start + TILE] if kind == "events" else others
        _measure(earlier, numbers, codes, tile, tile_numbers, tile_codes, kind == "events", positions, squares)
    return Neighbours(positions, np.sqrt(squares))


@compiled
def _measure(
    rows: Integers,
    numbers: Singles,
    codes: Integers,
    tile: Integers,
    tile_numbers: Singles,
    tile_codes: Integers,
    only_later: bool,
    positions: Integers,
    squares: Singles,
) -> None:
    """Offer each of `rows` and each row of the tile to one another. `only_later` skips pairs already met."""
    measured, unequal = np.empty(TILE, np.float32), np.empty(TILE, codes.dtype)
    furthest = np.zeros(TILE, np.float32)
    furthest[: tile.size] = squares[tile, KEPT - 1]
    for row in rows:
        _square_differences(numbers, row, pointer(tile_numbers), pointer(measured))
        _count_unequal(codes, row, tile_codes, unequal)
        own_furthest, near = squares[row, KEPT - 1], False
        for slot in range(TILE):
            measured[slot] += np.float32(2) * np.float32(unequal[slot])
            near |= (measured[slot] < own_furthest) | (measured[slot] < furthest[slot])
        if not near:
            continue
        for slot in range(np.searchsorted(tile, row, "right") if only_later else 0, tile.size):
            if measured[slot] < own_furthest:
                own_furthest = _insert(positions, squares, row, tile[slot], measured[slot])
            if measured[slot] < furthest[slot]:
                furthest[slot] = _insert(positions, squares, tile[slot], row, measured[slot])


@compiled
def _square_differences(numbers: Singles, row: int, tile: Pointer, out: Pointer) -> None:
    for first in range(0, TILE, 4 * LANES):
        sum_a = sum_b = sum_c = sum_d = splat(0.0)
        for column in range(numbers.shape[1]):
            own, at = splat(numbers[row, column]), column * TILE + first
            a, b = load(tile, at) - own, load(tile, at + LANES) - own
            c, d = load(tile, at + 2 * LANES) - own, load(tile, at + 3 * LANES) - own
            sum_a, sum_b = multiply_add(a, a, sum_a), multiply_add(b, b, sum_b)
            sum_c, sum_d = multiply_add(c, c, sum_c), multiply_add(d, d, sum_d)
        store(out, first, sum_a)
        store(out, first + LANES, sum_b)
        store(out, first + 2 * LANES, sum_c)
        store(out, first + 3 * LANES, sum_d)


@compiled
def _count_unequal(codes: Integers, row: int, tile: Integers, out: Array) -> None:
    out[:] = 0
    for variable in range(codes.shape[1]):
        code = codes[row, variable]
        for slot in range(TILE):
            out[slot] += tile[variable, slot] != code


@compiled
def _insert(positions: Integers, squares: Singles, row: int, neighbour: int, square: float) -> np.float32:
    """Put it among the row's nearest, and return the distance that the next must beat."""
    at = KEPT - 1
    while at and square < squares[row, at - 1]:
        positions[row, at], squares[row, at] = positions[row, at - 1], squares[row, at - 1]
        at -= 1
    positions[row, at], squares[row, at] = neighbour, square
    return np.float32(squares[row, KEPT - 1])
