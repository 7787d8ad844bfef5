"""Adam. Its state is one array with four parts of one length: weights, their gradient, and Adam's two moments.

Adam moves every weight at every step, also those of the many category levels that a batch does not hold.
While a gradient is zero the moments decay geometrically, so a level's missed steps have a closed sum,
which is applied when the level is next read. A step then costs what its batch holds, not what the table has.

The moments are kept without their factors 1 - beta, which `decay_table` holds, and with the next step's decay applied.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array
from equiprog.kernels import simd
from equiprog.kernels.compiler import compiled
from equiprog.kernels.layout import aligned_zeros
from equiprog.kernels.simd import Pointer, Vector, advance, few, lanes_of, load, multiply_add, store
from equiprog.kernels.tiles import QUAD, as_quads, as_row, columns_of, tile_with_row

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-7
WEIGHT, GRADIENT, FIRST_MOMENT, SECOND_MOMENT, PARTS = range(5)

# Moments that decay into denormal numbers slow some processors a hundredfold.
NEGLIGIBLE = 1e-24
# From step 20,000 on, the bias corrections are 1 to float32 precision, so the table can end one deferral later.
MOST_DEFERRED = 4096
LAST_STEP = 20_000 + MOST_DEFERRED
# The parts of a row of `decay_table`, each a quad with a lane for each of `AdamFactors`.
SINCE, UNTIL, DECAY, ROW = range(0, 4 * QUAD, QUAD)


def state_of(weights: Float32Array) -> Float32Array:
    """part × weight."""
    state = aligned_zeros(PARTS, len(weights))
    state[WEIGHT] = weights
    return state


@cache
def decay_table() -> Float32Array:
    """By step, the sums of Adam's factors from there on; by number of steps, their decay."""
    reach = 400  # BETA1 ** 400 is below float64 precision
    steps = np.maximum(np.arange(LAST_STEP + reach), 1)
    correction = np.sqrt(1 - BETA2**steps)
    size = correction / (1 - BETA1**steps) * (1 - BETA1) / np.sqrt(1 - BETA2)
    epsilon = correction * EPSILON / np.sqrt(1 - BETA2)
    decay = np.array([BETA1 / np.sqrt(BETA2), BETA1 / BETA2, BETA1, BETA2]) ** np.arange(LAST_STEP + 1)[:, None]
    tails = np.correlate(size, decay[:reach, 0]), np.correlate(size * epsilon, decay[:reach, 1])
    decay[0, 1] = 0  # so that no steps at all still have an epsilon to divide by
    # The moments' own decay passes through `sums_between` as 0 - decay × -1.
    zeros = np.zeros((LAST_STEP + 1, 2))
    return np.column_stack([*tails, zeros, *tails, zeros - 1, np.where(decay > 1e-12, decay, 0)]).astype(np.float32)


@compiled
def longest_deferral(step: int) -> int:
    """Early on, the bias correction changes epsilon's weight quickly, so few steps may be summed at once."""
    steps = 1
    while steps * 32 < step and steps < MOST_DEFERRED:
        steps *= 2
    return steps


class AdamFactors(NamedTuple):
    """The factors of some steps in a row, all but the first without a gradient. Each is a number or a vector."""

    descent: Vector  # minus their summed step size
    epsilon: Vector
    mean_decay: Vector
    square_decay: Vector


@compiled
def sums_between(first: int, end: int, table: Pointer) -> Vector:
    """A quad for `factors_of`. One step is exactly Adam's. Over several, epsilon takes its mean weight."""
    rows, last, steps = as_quads(table), min(end, LAST_STEP), end - first
    return load(rows, (last - steps) * ROW + SINCE) - load(rows, steps * ROW + DECAY) * load(rows, last * ROW + UNTIL)


@compiled
def factors_of(sums: Vector, rate: float) -> Vector:
    """Turns each row of a tile into `AdamFactors`. With no steps to take, epsilon is infinite and nothing moves."""
    sizes = multiply_add(columns_of(sums)[0], tile_with_row(0, 1, 0, 0), tile_with_row(1, 0, 1, 1))
    return sums * tile_with_row(-rate, 1, 1, 1) / sizes


@compiled
def updated(
    weights: Vector, gradient: Vector, mean: Vector, square: Vector, factors: AdamFactors
) -> tuple[Vector, Vector, Vector]:
    """The new weights and moments."""
    mean, square = mean + gradient, multiply_add(gradient, gradient, square)
    weights = multiply_add(factors.descent, mean / (simd.root(square) + factors.epsilon), weights)
    mean = simd.where_above(simd.absolute(mean), NEGLIGIBLE, mean * factors.mean_decay)
    return weights, mean, multiply_add(square, factors.square_decay, NEGLIGIBLE)


@compiled
def update_vector(state: Pointer, count: int, factors: AdamFactors) -> None:
    """For one SIMD vector in a state of `count` weights. Its gradient is then zero."""
    mean, square = load(state, FIRST_MOMENT * count), load(state, SECOND_MOMENT * count)
    weights, mean, square = updated(load(state, 0), load(state, GRADIENT * count), mean, square, factors)
    store(state, 0, weights)
    store(state, GRADIENT * count, simd.zeros_for(state))
    store(state, FIRST_MOMENT * count, mean)
    store(state, SECOND_MOMENT * count, square)


@compiled
def take_step(state: Pointer, count: int, step: int, rate: float, table: Pointer) -> None:
    tile = factors_of(as_row(sums_between(step, step + 1, table)), rate)
    factors = AdamFactors(simd.lane(tile, 0), simd.lane(tile, 1), BETA1, BETA2)
    for at in range(0, few(count), lanes_of(state)):
        update_vector(advance(state, at), count, factors)
