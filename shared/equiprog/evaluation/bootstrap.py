"""A Poisson bootstrap of patients. Each statistic is an array: the observed value first, then one for each replicate.

A replicate takes each patient, with all their rows, a Poisson(1) number of times. No patients × replicates table is
kept: a patient's counts are the consecutive entries of one shared pool, from that patient's own start. So the counts
within a replicate are independent, every method gets the same ones, and a row's counts are adjacent in memory.
"""

from functools import cache, lru_cache

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.kernels.compiler import compiled
from equiprog.streams import random_stream

N_REPLICATES = 1000
WIDTH = 1 + N_REPLICATES
# Spreads a small cohort out, so that a replicate is not the previous one with its patients shifted.
SMALLEST_POOL = 2**16
# Offsets of a sweep's running sums within one array, so that the compiler knows that they do not overlap. TP and FP
# are the true and false positives above the current risk; BEFORE and AFTER sum the precision on either side of it.
TIED_TP, TIED_FP, TP, FP, BEFORE, AFTER, INVERSIONS = (place * WIDTH for place in range(7))
TINY = 1e-300


@lru_cache(maxsize=1)
def patient_starts(patients: int) -> Integers:
    return random_stream(0, "starts").permutation(max(patients, SMALLEST_POOL))[:patients].astype(np.int32)


def _pool(starts: Integers) -> Integers:
    return _counts(max(SMALLEST_POOL, 1 << int(starts.max(initial=0)).bit_length()))


@cache
def _counts(size: int) -> Integers:
    """A longer pool begins as a shorter one does."""
    return random_stream(0, "draws").poisson(size=size + N_REPLICATES).astype(np.uint8)


def bootstrap_sum(starts: Integers, values: Floats) -> Floats:
    return _sum(_pool(starts), starts, values)


def bootstrap_areas(starts: Integers, risk: Floats, outcome: Mask, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """The trapezoidal PR area, average precision and AUC. The rows must be sorted by descending risk."""
    sums = _sweep(_pool(starts), starts, risk, outcome, weight).reshape(-1, WIDTH)
    tp, fp, before, after, inversions = sums[2:]
    with np.errstate(invalid="ignore"):
        return (before + after) / (2 * tp), after / tp, 1 - inversions / (tp * fp)


@compiled
def _add(sums: Floats, at: int, pool: Integers, start: int, value: float) -> None:
    sums[at] += value
    # Unsigned, since a check for negative indices would keep the loop from being vectorised.
    first, source = np.uint64(at + 1), np.uint64(start)
    for i in range(N_REPLICATES):
        sums[first + np.uint64(i)] += value * pool[source + np.uint64(i)]


@compiled
def _sum(pool: Integers, starts: Integers, values: Floats) -> Floats:
    sums, pending = np.zeros(WIDTH), 0.0
    for row in range(starts.size):
        pending += values[row]
        # A patient's hours are adjacent, and are added as one.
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
            _add(sums, TIED_TP if outcome[row] else TIED_FP if has_event else FP, pool, starts[row], weight[row])
        first = end
        if not has_event:
            continue
        for i in range(WIDTH):
            tied_tp, tied_fp = sums[TIED_TP + i], sums[TIED_FP + i]
            tp, fp = sums[TP + i], sums[FP + i]
            # TINY makes the precision of no flags 1.
            sums[BEFORE + i] += tied_tp * ((tp + TINY) / (tp + fp + TINY))
            sums[AFTER + i] += tied_tp * ((tp + tied_tp) / (tp + tied_tp + fp + tied_fp + TINY))
            sums[INVERSIONS + i] += tied_tp * (fp + tied_fp / 2)
            sums[TP + i], sums[FP + i] = tp + tied_tp, fp + tied_fp
            sums[TIED_TP + i] = sums[TIED_FP + i] = 0
    return sums
