"""Bootstrap draws of patients. Whatever is measured comes as an array: as observed first, then under each draw.

A draw takes each patient, with all their rows, a Poisson(1) number of times. There is no table of patients by draws:
each patient has a start of their own in one pool of counts, and reads on from there, one place a draw. So the counts
within a draw are independent, every method meets the same ones, and a row's work is one run over adjacent memory.
"""

from functools import cache, lru_cache

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.kernels.compiler import compiled
from equiprog.streams import random_stream

DRAWS = 1000
WIDTH = 1 + DRAWS
# Spreads a small cohort out, so that one draw is not the last one with its patients shifted.
SMALLEST_POOL = 2**16
# Where each of a sweep's running sums lies in one array, which lets the compiler see that they are apart.
HITS, MISSES, CAUGHT, ALARMS, BEFORE, AFTER, INVERSIONS = (place * WIDTH for place in range(7))
TINY = 1e-300


@lru_cache(maxsize=1)
def patient_starts(patients: int) -> Integers:
    return random_stream(0, "starts").permutation(max(patients, SMALLEST_POOL))[:patients].astype(np.int32)


def _pool(starts: Integers) -> Integers:
    return _counts(max(SMALLEST_POOL, 1 << int(starts.max(initial=0)).bit_length()))


@cache
def _counts(size: int) -> Integers:
    """A longer pool begins as a shorter one does."""
    return random_stream(0, "draws").poisson(size=size + DRAWS).astype(np.uint8)


def total(starts: Integers, values: Floats) -> Floats:
    return _total(_pool(starts), starts, values)


def areas(starts: Integers, risk: Floats, outcome: Mask, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """The trapezoidal PR area, average precision and the ROC area, of rows that are in order of falling risk."""
    sums = _sweep(_pool(starts), starts, risk, outcome, weight).reshape(-1, WIDTH)
    caught, alarms, before, after, inversions = sums[2:]
    with np.errstate(invalid="ignore"):
        return (before + after) / (2 * caught), after / caught, 1 - inversions / (caught * alarms)


@compiled
def _add(sums: Floats, at: int, pool: Integers, start: int, value: float) -> None:
    sums[at] += value
    # Unsigned, since a check for negative indices would keep the loop from being vectorised.
    first, source = np.uint64(at + 1), np.uint64(start)
    for draw in range(DRAWS):
        sums[first + np.uint64(draw)] += value * pool[source + np.uint64(draw)]


@compiled
def _total(pool: Integers, starts: Integers, values: Floats) -> Floats:
    sums, pending = np.zeros(WIDTH), 0.0
    for row in range(starts.size):
        pending += values[row]
        # A patient's hours lie together, and are added as one.
        if pending and (row + 1 == starts.size or starts[row + 1] != starts[row]):
            _add(sums, 0, pool, starts[row], pending)
            pending = 0.0
    return sums


@compiled
def _sweep(pool: Integers, starts: Integers, risk: Floats, outcome: Mask, weight: Floats) -> Floats:
    sums, first = np.zeros(INVERSIONS + WIDTH), 0
    while first < risk.size:
        end, has_event = first, False
        while end < risk.size and risk[end] == risk[first]:
            has_event |= outcome[end]
            end += 1
        for row in range(first, end):
            _add(sums, HITS if outcome[row] else MISSES if has_event else ALARMS, pool, starts[row], weight[row])
        first = end
        if not has_event:
            continue
        for draw in range(WIDTH):
            hits, misses = sums[HITS + draw], sums[MISSES + draw]
            caught, alarms = sums[CAUGHT + draw], sums[ALARMS + draw]
            # TINY makes the precision of no flags 1.
            sums[BEFORE + draw] += hits * ((caught + TINY) / (caught + alarms + TINY))
            sums[AFTER + draw] += hits * ((caught + hits) / (caught + hits + alarms + misses + TINY))
            sums[INVERSIONS + draw] += hits * (alarms + misses / 2)
            sums[CAUGHT + draw], sums[ALARMS + draw] = caught + hits, alarms + misses
            sums[HITS + draw] = sums[MISSES + draw] = 0
    return sums
