"""Adam over cells. A cell is four strips: weights, their gradient, and Adam's two moments.

Adam moves every weight at every step, also those of the many category levels that a batch does not hold.
While a gradient is zero the moments decay geometrically, so a level's missed steps have a closed sum,
which is paid when the level is next read. A step then costs what its batch holds, not what the table has.
"""

from functools import cache

import numpy as np

from equiprog.arrays import Floats, compiled
from equiprog.models.strips import (
    CACHE_LINE,
    LANES,
    Pointer,
    load,
    magnitude,
    multiply_add,
    root,
    splat,
    store,
    where_above,
)

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-7
WEIGHT, GRADIENT, MEAN, SQUARE = (part * LANES for part in range(4))
# A spare cache line: at a stride of eight lines, all weights would compete for a quarter of the cache.
CELL = 4 * LANES + CACHE_LINE // 4

# Moments that decay into denormal numbers slow some processors a hundredfold.
NEGLIGIBLE = 1e-24
# By this step the bias corrections are 1, and any decay is complete, to float32 precision.
SETTLED = 20_000
STEP_TAIL, EPSILON_TAIL, STEP_DECAY, EPSILON_DECAY, MEAN_DECAY, SQUARE_DECAY, SERIES = range(7)


@cache
def series() -> Floats:
    """By step, the sums of Adam's factors from there on; by number of steps, their decay."""
    reach = 400  # BETA1 ** 400 is below float64 precision
    steps = np.maximum(np.arange(SETTLED + reach), 1)
    correction = np.sqrt(1 - BETA2**steps)
    size = correction / (1 - BETA1**steps)
    ratios = np.array([BETA1 / np.sqrt(BETA2), BETA1 / BETA2, BETA1, BETA2])
    decay = ratios ** np.arange(SETTLED + 1)[:, None]
    step_tail = np.correlate(size, decay[:reach, 0])
    epsilon_tail = np.correlate(size * correction * EPSILON, decay[:reach, 1])
    return np.column_stack([step_tail, epsilon_tail, np.where(decay > 1e-12, decay, 0)])


@compiled
def longest_wait(step: int) -> int:
    """Early on, the bias correction changes epsilon's weight quickly, so few steps may be summed at once."""
    wait = 1
    while wait * 32 < step:
        wait *= 2
    return wait


@compiled
def apply_steps(cells: Pointer, count: int, first: int, end: int, rate: float, table: Pointer) -> None:
    """Take steps `first` to `end` - 1. The stored gradient is that of step `first`; the later ones are zero.

    One step is exactly Adam's. Over several, epsilon takes its mean weight, an error of second order.
    """
    since, until, gap = (
        min(first, SETTLED) * SERIES,
        min(end, SETTLED) * SERIES,
        min(end - first, SETTLED) * SERIES,
    )
    size = table[since + STEP_TAIL] - table[gap + STEP_DECAY] * table[until + STEP_TAIL]
    weighted_epsilon = table[since + EPSILON_TAIL] - table[gap + EPSILON_DECAY] * table[until + EPSILON_TAIL]
    descent, epsilon = splat(-rate * size), splat(weighted_epsilon / size)
    mean_decay, square_decay = (
        splat(table[gap - SERIES + MEAN_DECAY]),
        splat(table[gap - SERIES + SQUARE_DECAY]),
    )
    for at in range(0, count * CELL, CELL):
        gradient = load(cells, at + GRADIENT)
        mean = multiply_add(splat(BETA1), load(cells, at + MEAN), splat(1 - BETA1) * gradient)
        mean = where_above(magnitude(mean), splat(NEGLIGIBLE), mean)
        fresh = multiply_add(splat(1 - BETA2) * gradient, gradient, splat(NEGLIGIBLE))
        square = multiply_add(splat(BETA2), load(cells, at + SQUARE), fresh)
        store(
            cells,
            at + WEIGHT,
            multiply_add(descent, mean / (root(square) + epsilon), load(cells, at + WEIGHT)),
        )
        store(cells, at + GRADIENT, splat(0.0))
        store(cells, at + MEAN, mean * mean_decay)
        store(cells, at + SQUARE, square * square_decay)
