"""The peak arithmetic rates of one core, and how near to them a kernel comes."""

from functools import cache

import numpy as np

from benchmarks.harness import fastest
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import LANES, load, multiply_add, pointer, root, total

ROUNDS = 400_000


@compiled
def _multiply_adds(values):
    """Six independent SIMD vectors, all in registers."""
    x = load(pointer(values), 0)
    a, b, c, d, e, f = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6
    for _ in range(ROUNDS):
        a, b, c = multiply_add(x, x, a), multiply_add(x, x, b), multiply_add(x, x, c)
        d, e, f = multiply_add(x, x, d), multiply_add(x, x, e), multiply_add(x, x, f)
    return total(a + b + c + d + e + f)


@compiled
def _adam_updates(values):
    x = load(pointer(values), 0)
    a, b, c, d, e, f = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6
    for _ in range(ROUNDS):
        a, b, c, d, e, f = x / root(a), x / root(b), x / root(c), x / root(d), x / root(e), x / root(f)
    return total(a + b + c + d + e + f)


@cache
def _seconds_per_operation(kernel) -> float:
    values = np.full(LANES, 0.5, np.float32)
    kernel(values)
    return fastest(lambda: kernel(values), 100) / (ROUNDS * 6 * LANES)


def share_of_limit(seconds: float, multiply_adds: float, updates: float) -> str:
    """Given the least work that a job needs, with no padding. An update of a weight is a root and a division."""
    least = multiply_adds * _seconds_per_operation(_multiply_adds) + updates * _seconds_per_operation(_adam_updates)
    return f"at {least / seconds:.0%} of the arithmetic limit"
