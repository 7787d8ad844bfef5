"""Adam. Its state is one array with four parts of one length: weights, their gradient, and Adam's two moments.

Adam moves every weight at every step, also those of the many category levels that a batch does not hold.
While a gradient is zero the moments decay geometrically, so a level's missed steps have a closed sum,
which is applied when the level is next read. A step then costs what its batch holds, not what the table has.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats
from equiprog.kernels import simd
from equiprog.kernels.compiler import compiled
from equiprog.kernels.layout import aligned_zeros
from equiprog.kernels.simd import Pointer, Vector, advance, lanes_of, load, multiply_add, store

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-7
WEIGHT, GRADIENT, FIRST_MOMENT, SECOND_MOMENT, PARTS = range(5)

# Moments that decay into denormal numbers slow some processors a hundredfold.
NEGLIGIBLE = 1e-24
# By this step the bias corrections are 1, and any decay is complete, to float32 precision.
LAST_STEP = 20_000
STEP_TAIL, EPSILON_TAIL, STEP_DECAY, EPSILON_DECAY, MEAN_DECAY, SQUARE_DECAY, COLUMNS = range(7)


def state_of(weights: Float32Array) -> Float32Array:
    """part × weight; of a matrix, one state for each row."""
    state = aligned_zeros(*weights.shape[:-1], PARTS, weights.shape[-1])
    state[..., WEIGHT, :] = weights
    return state


@cache
def decay_table() -> Floats:
    """By step, the sums of Adam's factors from there on; by number of steps, their decay."""
    reach = 400  # BETA1 ** 400 is below float64 precision
    steps = np.maximum(np.arange(LAST_STEP + reach), 1)
    correction = np.sqrt(1 - BETA2**steps)
    size = correction / (1 - BETA1**steps)
    ratios = np.array([BETA1 / np.sqrt(BETA2), BETA1 / BETA2, BETA1, BETA2])
    decay = ratios ** np.arange(LAST_STEP + 1)[:, None]
    step_tail = np.correlate(size, decay[:reach, 0])
    epsilon_tail = np.correlate(size * correction * EPSILON, decay[:reach, 1])
    return np.column_stack([step_tail, epsilon_tail, np.where(decay > 1e-12, decay, 0)])


@compiled
def longest_deferral(step: int) -> int:
    """Early on, the bias correction changes epsilon's weight quickly, so few steps may be summed at once."""
    steps = 1
    while steps * 32 < step:
        steps *= 2
    return steps


class AdamFactors(NamedTuple):
    """The factors of some steps in a row, all but the first without a gradient."""

    descent: float
    size: float
    epsilon: float
    mean_decay: float
    square_decay: float


@compiled
def factors_between(first: int, end: int, rate: float, table: Pointer) -> AdamFactors:
    """One step is exactly Adam's. Over several, epsilon takes its mean weight, an error of second order."""
    since, until = min(first, LAST_STEP) * COLUMNS, min(end, LAST_STEP) * COLUMNS
    gap = min(end - first, LAST_STEP) * COLUMNS
    size = table[since + STEP_TAIL] - table[gap + STEP_DECAY] * table[until + STEP_TAIL]
    epsilon = table[since + EPSILON_TAIL] - table[gap + EPSILON_DECAY] * table[until + EPSILON_TAIL]
    mean_decay, square_decay = table[gap - COLUMNS + MEAN_DECAY], table[gap - COLUMNS + SQUARE_DECAY]
    # The update's numerator and denominator both hold `size` once more, which spares a division here.
    return AdamFactors(-rate * size * size, size, epsilon, mean_decay, square_decay)


@compiled
def update_moments(weights: Pointer, count: int, factors: AdamFactors) -> tuple[Vector, Vector]:
    """For one SIMD vector in a state of `count` weights. Return the numerator and denominator of its update."""
    gradient = load(weights, GRADIENT * count)
    mean = multiply_add(BETA1, load(weights, FIRST_MOMENT * count), (1 - BETA1) * gradient)
    mean = simd.where_above(simd.absolute(mean), NEGLIGIBLE, mean)
    fresh = multiply_add((1 - BETA2) * gradient, gradient, NEGLIGIBLE)
    square = multiply_add(BETA2, load(weights, SECOND_MOMENT * count), fresh)
    store(weights, GRADIENT * count, simd.zeros_for(weights))
    store(weights, FIRST_MOMENT * count, mean * factors.mean_decay)
    store(weights, SECOND_MOMENT * count, square * factors.square_decay)
    return factors.descent * mean, multiply_add(factors.size, simd.root(square), factors.epsilon)


@compiled
def take_step(state: Pointer, count: int, step: int, rate: float, table: Pointer) -> None:
    factors = factors_between(step, step + 1, rate, table)
    for at in range(0, count, lanes_of(state)):
        numerator, denominator = update_moments(advance(state, at), count, factors)
        store(state, at, load(state, at) + numerator / denominator)
