"""The one-hot columns' part of an MLP's first layer. Only the levels that a batch holds are read or updated."""

from typing import NamedTuple

from equiprog.kernels.adam import GRADIENT, PARTS, factors_between, update_moments
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import CACHE_LINE, Pointer, advance, lanes_of, load, multiply_add, prefetch, store, zeros_for

PREFETCH_DISTANCE = 3  # in levels


class LevelWeights(NamedTuple):
    states: Pointer  # Adam's, one for each level, the unseen one last
    span: int  # the layer's width, padded to whole SIMD vectors
    unseen: int  # its code
    variables: int
    codes: Pointer  # batch row × categorical variable, then the level that each shift moves toward
    # A synthetic row is its first row, with a shift toward the partner's level wherever the two differ.
    shifts: Pointer  # (batch row, level left) pairs
    shares: Pointer  # by batch row
    next_step: Pointer  # by level, the first Adam step that it has not taken
    overdue: Pointer  # one batch's levels that have steps to take, each with its `next_step`


@compiled
def _state(levels: LevelWeights, level: int) -> Pointer:
    return advance(levels.states, level * PARTS * levels.span)


@compiled
def add_shifts(levels: LevelWeights, slot: int, rows: int, shifts: int, partner: Pointer) -> int:
    """From a batch row's levels toward its partner's. Return the batch's new count of shifts."""
    for variable in range(levels.variables):
        left, reached = levels.codes[slot * levels.variables + variable], partner[variable]
        levels.shifts[2 * shifts], levels.shifts[2 * shifts + 1] = slot, left
        levels.codes[rows * levels.variables + shifts] = reached
        shifts += left != reached
    return shifts


@compiled
def _shift(levels: LevelWeights, rows: int, shift: int) -> tuple[int, int, int]:
    """Its batch row, and where the levels left and reached lie."""
    left, reached = levels.shifts[2 * shift + 1], levels.codes[rows * levels.variables + shift]
    return levels.shifts[2 * shift], left * PARTS * levels.span, reached * PARTS * levels.span


@compiled
def add_weights(levels: LevelWeights, sums: Pointer, pitch: int, rows: int, shifts: int) -> None:
    variables, step = levels.variables, PARTS * levels.span
    for unit in range(0, levels.span if variables else 0, lanes_of(sums)):
        weights, out = advance(levels.states, unit), advance(sums, unit)
        for shift in range(shifts):
            row, left, reached = _shift(levels, rows, shift)
            gap = load(weights, reached) - load(weights, left)
            store(out, row * pitch, multiply_add(levels.shares[row], gap, load(out, row * pitch)))
        for a in range(0, rows, 2):
            # Two rows at a time hide the adder's latency.
            b = min(a + 1, rows - 1)
            sum_a, sum_b = load(out, a * pitch), load(out, b * pitch)
            for variable in range(variables):
                sum_a = sum_a + load(weights, levels.codes[a * variables + variable] * step)
                sum_b = sum_b + load(weights, levels.codes[b * variables + variable] * step)
            store(out, a * pitch, sum_a)
            store(out, b * pitch, sum_b)


@compiled
def add_gradients(levels: LevelWeights, deltas: Pointer, pitch: int, rows: int, shifts: int) -> None:
    variables, step = levels.variables, PARTS * levels.span
    for unit in range(0, levels.span if variables else 0, lanes_of(deltas)):
        gradients = advance(levels.states, GRADIENT * levels.span + unit)
        for row in range(rows):
            delta = load(deltas, row * pitch + unit)
            for variable in range(variables):
                at = levels.codes[row * variables + variable] * step
                store(gradients, at, load(gradients, at) + delta)
        for shift in range(shifts):
            row, left, reached = _shift(levels, rows, shift)
            moved = levels.shares[row] * load(deltas, row * pitch + unit)
            store(gradients, left, load(gradients, left) - moved)
            store(gradients, reached, load(gradients, reached) + moved)


@compiled
def catch_up(levels: LevelWeights, codes: int, step: int, rate: float, table: Pointer) -> None:
    """Give the levels of the first so many codes the Adam steps before `step` that they have not taken."""
    next_step, overdue, found = levels.next_step, levels.overdue, 0
    # The unseen level is never overdue, so it takes no step and stays zero.
    next_step[levels.unseen] = step
    for position in range(codes):
        # No branch here: whether a level has come up already cannot be predicted.
        level = levels.codes[position]
        since = next_step[level]
        overdue[2 * found], overdue[2 * found + 1] = level, since
        found += since != step
        next_step[level] = step
    _take_steps(levels, found, step, rate, table)


@compiled
def _take_steps(levels: LevelWeights, found: int, step: int, rate: float, table: Pointer) -> None:
    """Each vector's division is put off until the next vector, so that the divider never waits for a root."""
    lanes, pending = lanes_of(levels.states), _state(levels, levels.unseen)
    numerator, denominator = zeros_for(pending), zeros_for(pending) + 1.0
    for position in range(found):
        upcoming = _state(levels, levels.overdue[2 * min(position + PREFETCH_DISTANCE, found - 1)])
        for at in range(0, PARTS * lanes, CACHE_LINE // 4):
            prefetch(advance(upcoming, at))
        state = _state(levels, levels.overdue[2 * position])
        factors = factors_between(levels.overdue[2 * position + 1], step, rate, table)
        for unit in range(0, levels.span, lanes):
            update = numerator / denominator
            numerator, denominator = update_moments(advance(state, unit), levels.span, factors)
            store(pending, 0, load(pending, 0) + update)
            pending = advance(state, unit)
    store(pending, 0, load(pending, 0) + numerator / denominator)


@compiled
def catch_up_all(levels: LevelWeights, step: int, rate: float, table: Pointer) -> None:
    for level in range(levels.unseen):
        levels.codes[0] = level
        catch_up(levels, 1, step, rate, table)
