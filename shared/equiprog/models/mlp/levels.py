"""The one-hot columns' part of an MLP's first layer. Only the levels that a batch holds are read or updated.

The layer's units are cut into strips of 20, the paper's width. A level's state in a strip is five SIMD vectors: the
weights, gradient and two moments of 16 units, and then a tile whose rows are those four parts of the other units.
"""

from typing import NamedTuple

import numpy as np

from equiprog.kernels import simd
from equiprog.kernels.adam import GRADIENT, PARTS, AdamFactors, factors_of, sums_between, update_vector, updated
from equiprog.kernels.compiler import compiled, compiled_once
from equiprog.kernels.simd import Pointer, Vector, advance, few, load, store, zeros_for
from equiprog.kernels.tiles import (
    QUAD,
    TILE,
    Panels,
    as_quads,
    columns_of,
    exchange_quads,
    tile_at,
    tile_of_rows,
    tiles_for,
)
from equiprog.models.mlp.batches import Batch, codes_of

STRIP = TILE + QUAD
STRIP_PANELS = STRIP // QUAD
PITCH, LAST_TILE = PARTS * STRIP, PARTS * TILE  # of a level's state, and within it
WEIGHT_PLACES = np.r_[:TILE, LAST_TILE : LAST_TILE + QUAD]
FLAGS_AT_ONCE = 64


class Levels(NamedTuple):
    states: Pointer  # strip × level. After the table's levels come the unseen one and a spare one.
    strips: int
    unseen: int  # its code
    wanted: Pointer  # by level, a flag: the next batch holds it
    next_step: Pointer  # by level, the first Adam step that it has not taken
    overdue: Pointer  # a list of the wanted levels
    factors: Pointer  # a quad of `AdamFactors` for each of those


@compiled
def _states(levels: Levels, strip: int) -> Pointer:
    return advance(levels.states, strip * (levels.unseen + 2) * PITCH)


@compiled
def _plus_weights(sums: tuple[Vector, Vector], states: Pointer, code: int) -> tuple[Vector, Vector]:
    state = advance(states, code * PITCH)
    return sums[0] + load(state, 0), sums[1] + load(as_quads(state), LAST_TILE)


@compiled
def _add_each(out: Pointer, step: int, vectors: tuple[Vector, Vector, Vector, Vector]) -> None:
    store(out, 0, load(out, 0) + vectors[0])
    store(out, step, load(out, step) + vectors[1])
    store(out, 2 * step, load(out, 2 * step) + vectors[2])
    store(out, 3 * step, load(out, 3 * step) + vectors[3])


@compiled_once
def add_weights(levels: Levels, batch: Batch, rows: int, source: int, sums: Panels) -> None:
    for strip in range(few(levels.strips)):
        states = _states(levels, strip)
        for row in range(tiles_for(rows)):
            slot = source * batch.slots + row * QUAD
            codes_a, codes_b, codes_c, codes_d = codes_of(batch, slot)
            a = b = c = d = zeros_for(states), zeros_for(as_quads(states))
            for variable in range(batch.variables):
                a, b = _plus_weights(a, states, codes_a[variable]), _plus_weights(b, states, codes_b[variable])
                c, d = _plus_weights(c, states, codes_c[variable]), _plus_weights(d, states, codes_d[variable])
            shares, out = advance(batch.shares, slot), tile_at(sums, row, strip * STRIP_PANELS)
            tiles = exchange_quads(a[0] * shares[0], b[0] * shares[1], c[0] * shares[2], d[0] * shares[3])
            _add_each(out, sums.pitch, tiles)
            quads = a[1] * shares[0], b[1] * shares[1], c[1] * shares[2], d[1] * shares[3]
            _add_each(as_quads(advance(out, QUAD * sums.pitch)), QUAD, quads)


@compiled
def _add_row_gradients(states: Pointer, codes: Pointer, variables: int, first: Vector, last: Vector) -> None:
    firsts, lasts = advance(states, GRADIENT * TILE), as_quads(advance(states, LAST_TILE + GRADIENT * QUAD))
    for variable in range(few(variables)):
        at = codes[variable] * PITCH
        store(firsts, at, load(firsts, at) + first)
        store(lasts, at, load(lasts, at) + last)


@compiled_once
def add_gradients(levels: Levels, batch: Batch, rows: int, source: int, deltas: Panels) -> None:
    pitch = deltas.pitch
    for strip in range(few(levels.strips)):
        states = _states(levels, strip)
        for row in range(tiles_for(rows)):
            tiles, slot = tile_at(deltas, row, strip * STRIP_PANELS), source * batch.slots + row * QUAD
            a, b, c, d = exchange_quads(
                load(tiles, 0), load(tiles, pitch), load(tiles, 2 * pitch), load(tiles, 3 * pitch)
            )
            quads, shares = as_quads(advance(tiles, QUAD * pitch)), advance(batch.shares, slot)
            codes, count = codes_of(batch, slot), batch.variables
            _add_row_gradients(states, codes[0], count, a * shares[0], load(quads, 0) * shares[0])
            _add_row_gradients(states, codes[1], count, b * shares[1], load(quads, QUAD) * shares[1])
            _add_row_gradients(states, codes[2], count, c * shares[2], load(quads, 2 * QUAD) * shares[2])
            _add_row_gradients(states, codes[3], count, d * shares[3], load(quads, 3 * QUAD) * shares[3])


@compiled
def want_levels(levels: Levels, batch: Batch, rows: int, source: int) -> None:
    for row in range(few(tiles_for(rows))):
        a, b, c, d = codes_of(batch, source * batch.slots + row * QUAD)
        for variable in range(batch.variables):
            levels.wanted[a[variable]] = levels.wanted[b[variable]] = 1
            levels.wanted[c[variable]] = levels.wanted[d[variable]] = 1


@compiled
def want_all_levels(levels: Levels) -> None:
    for level in range(levels.unseen):
        levels.wanted[level] = 1


@compiled
def _list_wanted(levels: Levels) -> int:
    """Return their number. The spare level fills the list up to whole fours."""
    found = 0
    levels.wanted[levels.unseen] = 0  # which takes no step, and stays zero
    for first in range(0, few(levels.unseen), FLAGS_AT_ONCE):
        bits = simd.take_flags(levels.wanted, first)
        while bits:
            levels.overdue[found] = first + simd.lowest_set_bit(bits)
            bits &= bits - 1
            found += 1
    for position in range(QUAD - 1):
        levels.overdue[found + position] = levels.unseen + 1
    return found


@compiled
def _sums_due(levels: Levels, level: int, step: int, table: Pointer) -> Vector:
    since, levels.next_step[level] = levels.next_step[level], step
    return sums_between(since, step, table)


@compiled
def _update_first_units(state: Pointer, factors: Pointer) -> None:
    update_vector(state, TILE, AdamFactors(factors[0], factors[1], factors[2], factors[3]))


@compiled
def _update_four(states: Pointer, levels: Pointer, factors: Pointer) -> None:
    a, b = advance(states, levels[0] * PITCH), advance(states, levels[1] * PITCH)
    c, d = advance(states, levels[2] * PITCH), advance(states, levels[3] * PITCH)
    # Their last tiles are updated together, since a root or a division takes as long for a quad.
    weights, gradient, mean, square = exchange_quads(
        load(a, LAST_TILE), load(b, LAST_TILE), load(c, LAST_TILE), load(d, LAST_TILE)
    )
    descent, epsilon, mean_decay, square_decay = columns_of(load(factors, 0))
    weights, mean, square = updated(
        weights, gradient, mean, square, AdamFactors(descent, epsilon, mean_decay, square_decay)
    )
    _update_first_units(a, factors)
    _update_first_units(b, advance(factors, QUAD))
    _update_first_units(c, advance(factors, 2 * QUAD))
    _update_first_units(d, advance(factors, 3 * QUAD))
    tiles = exchange_quads(weights, zeros_for(a), mean, square)
    store(a, LAST_TILE, tiles[0])
    store(b, LAST_TILE, tiles[1])
    store(c, LAST_TILE, tiles[2])
    store(d, LAST_TILE, tiles[3])


@compiled_once
def catch_up(levels: Levels, step: int, rate: float, table: Pointer) -> None:
    """Give the wanted levels the Adam steps before `step` that they have not taken."""
    found = _list_wanted(levels)
    # The spare level may go unlisted for longer than the decay table reaches.
    levels.next_step[levels.unseen + 1] = step
    for position in range(0, few(found), QUAD):
        four = advance(levels.overdue, position)
        a, b = _sums_due(levels, four[0], step, table), _sums_due(levels, four[1], step, table)
        c, d = _sums_due(levels, four[2], step, table), _sums_due(levels, four[3], step, table)
        store(levels.factors, position * QUAD, factors_of(tile_of_rows(a, b, c, d), rate))
    for strip in range(levels.strips):
        for position in range(0, found, QUAD):
            _update_four(
                _states(levels, strip), advance(levels.overdue, position), advance(levels.factors, position * QUAD)
            )
