"""The one-hot columns' part of an MLP's first layer. Only the levels that a batch holds are read or updated."""

from typing import NamedTuple

from equiprog.kernels.adam import GRADIENT, PARTS, steps_between, update_moments
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import CACHE_LINE, Pointer, advance, lanes_of, load, multiply_add, prefetch, store, zeros_for

AHEAD = 3  # how many levels before its turn a level is fetched


class Levels(NamedTuple):
    blocks: Pointer  # Adam's, one for each level, the unseen one last
    span: int  # the layer's width, in whole strips
    unseen: int  # its code
    variables: int
    codes: Pointer  # batch row × categorical variable, then the level that each shift moves toward
    # A synthetic row is its first row, with a shift toward the partner's level wherever the two differ.
    shifts: Pointer  # (batch row, level left) pairs
    shares: Pointer  # by batch row
    waiting_since: Pointer  # by level, the first Adam step that it has not taken
    behind: Pointer  # (level, step) pairs of one batch


@compiled
def _block(levels: Levels, level: int) -> Pointer:
    return advance(levels.blocks, level * PARTS * levels.span)


@compiled
def note_shifts(levels: Levels, slot: int, rows: int, shifts: int, partner: Pointer) -> int:
    """From a gathered row toward its partner's codes. Return the batch's new count of shifts."""
    for variable in range(levels.variables):
        left, reached = levels.codes[slot * levels.variables + variable], partner[variable]
        levels.shifts[2 * shifts], levels.shifts[2 * shifts + 1] = slot, left
        levels.codes[rows * levels.variables + shifts] = reached
        shifts += left != reached
    return shifts


@compiled
def _shift(levels: Levels, rows: int, shift: int) -> tuple[int, int, int]:
    """Its batch row, and where the levels left and reached lie."""
    left, reached = levels.shifts[2 * shift + 1], levels.codes[rows * levels.variables + shift]
    return levels.shifts[2 * shift], left * PARTS * levels.span, reached * PARTS * levels.span


@compiled
def add_weights(levels: Levels, sums: Pointer, pitch: int, rows: int, shifts: int) -> None:
    variables, step = levels.variables, PARTS * levels.span
    for unit in range(0, levels.span if variables else 0, lanes_of(sums)):
        weights, out = advance(levels.blocks, unit), advance(sums, unit)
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
def add_gradients(levels: Levels, deltas: Pointer, pitch: int, rows: int, shifts: int) -> None:
    variables, step = levels.variables, PARTS * levels.span
    for unit in range(0, levels.span if variables else 0, lanes_of(deltas)):
        gradients = advance(levels.blocks, GRADIENT * levels.span + unit)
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
def catch_up(levels: Levels, codes: int, step: int, rate: float, table: Pointer) -> None:
    """Give the levels of the first so many codes the Adam steps before `step` that they have not taken."""
    waiting_since, behind, found = levels.waiting_since, levels.behind, 0
    # The unseen level is never behind, so it takes no step and stays zero.
    waiting_since[levels.unseen] = step
    for position in range(codes):
        # No branch here: whether a level has come up already is a coin toss.
        level = levels.codes[position]
        since = waiting_since[level]
        behind[2 * found], behind[2 * found + 1] = level, since
        found += since != step
        waiting_since[level] = step
    _take_steps(levels, found, step, rate, table)


@compiled
def _take_steps(levels: Levels, found: int, step: int, rate: float, table: Pointer) -> None:
    """Each strip's division is put off by one strip, so that the divider never waits for a root."""
    lanes, owed = lanes_of(levels.blocks), _block(levels, levels.unseen)
    numerator, denominator = zeros_for(owed), zeros_for(owed) + 1.0
    for position in range(found):
        coming = _block(levels, levels.behind[2 * min(position + AHEAD, found - 1)])
        for at in range(0, PARTS * lanes, CACHE_LINE // 4):
            prefetch(advance(coming, at))
        block = _block(levels, levels.behind[2 * position])
        steps = steps_between(levels.behind[2 * position + 1], step, rate, table)
        for unit in range(0, levels.span, lanes):
            move = numerator / denominator
            numerator, denominator = update_moments(advance(block, unit), levels.span, steps)
            store(owed, 0, load(owed, 0) + move)
            owed = advance(block, unit)
    store(owed, 0, load(owed, 0) + numerator / denominator)


@compiled
def catch_up_all(levels: Levels, step: int, rate: float, table: Pointer) -> None:
    for level in range(levels.unseen):
        levels.codes[0] = level
        catch_up(levels, 1, step, rate, table)
