"""What one core of this machine can do at most, measured once in a run, and how near to that a kernel comes."""

from functools import cache
from typing import NamedTuple

import numpy as np

from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import LANES, load, multiply_add, pointer, root, total
from measuring import fastest

ROUNDS, CHAINS = 400_000, 6
BEYOND_CACHES = 2**27  # floats


class Work(NamedTuple):
    """The least that a job needs, with no padding."""

    multiply_adds: float  # a lone addition takes the same place
    updates: float  # of a weight by Adam: a root and a division
    bytes_read: float


@compiled
def _multiply_adds(values):
    """Six strips of sums that do not wait for each other, all in registers."""
    factor = load(pointer(values), 0)
    a, b, c, d, e, f = factor + 1, factor + 2, factor + 3, factor + 4, factor + 5, factor + 6
    for _ in range(ROUNDS):
        a, b, c = multiply_add(factor, factor, a), multiply_add(factor, factor, b), multiply_add(factor, factor, c)
        d, e, f = multiply_add(factor, factor, d), multiply_add(factor, factor, e), multiply_add(factor, factor, f)
    return total(a + b + c + d + e + f)


@compiled
def _updates(values):
    top = load(pointer(values), 0)
    a, b, c, d, e, f = top + 1, top + 2, top + 3, top + 4, top + 5, top + 6
    for _ in range(ROUNDS // 10):
        a, b, c, d, e, f = top / root(a), top / root(b), top / root(c), top / root(d), top / root(e), top / root(f)
    return total(a + b + c + d + e + f)


@cache
def limits() -> Work:
    """Of each kind of work alone, in a second."""
    strip, many = np.full(LANES, 0.5, np.float32), np.ones(BEYOND_CACHES, np.float32)
    _multiply_adds(strip), _updates(strip)
    return Work(
        ROUNDS * CHAINS * LANES / fastest(lambda: _multiply_adds(strip), 100),
        ROUNDS // 10 * CHAINS * LANES / fastest(lambda: _updates(strip), 100),
        many.nbytes / fastest(many.max),
    )


def share_of_limit(work: Work, seconds: float) -> str:
    products, updates, reading = np.divide(work, limits())
    name, least = ("arithmetic", products + updates) if products + updates > reading else ("memory", reading)
    return f"at {least / seconds:.0%} of the {name} limit"
