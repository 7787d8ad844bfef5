"""A Poisson bootstrap of patients. Each statistic is an array: the observed value first, then one for each replicate.

A replicate takes each patient, with all their rows, a Poisson(1) number of times. No patients × replicates table is
kept: a patient's counts are the consecutive entries of one shared pool, from that patient's own start. So the counts
within a replicate are independent, every method gets the same ones, and a row's counts are adjacent in memory.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.kernels.compiler import compiled
from equiprog.streams import random_stream

N_REPLICATES = 1000
WIDTH = 1 + N_REPLICATES
# Spreads a small cohort out, so that a replicate is not the previous one with its patients shifted.
SMALLEST_POOL = 2**16
# Rows of equal value have their counts added as bytes, this many rows at a time. No count is over 255 // MOST_ROWS.
MOST_ROWS = 16
PADDED = 1024  # the replicates, in whole SIMD vectors of bytes
# Offsets of a sweep's running sums within one array, so that the compiler knows that they do not overlap. TP and FP
# are the true and false positives above the current level of risk, and TIED_TP and TIED_FP those at it. BEFORE and
# AFTER sum the PPV on either side of the level, and NPV the NPV on both sides.
TIED_TP, TIED_FP, TP, FP, EVENTS, NON_EVENTS, BEFORE, AFTER, NPV, INVERSIONS = (place * WIDTH for place in range(10))
TINY = 1e-300


@lru_cache(maxsize=1)
def patient_starts(patients: int) -> Integers:
    return random_stream(0, "starts").permutation(max(patients, SMALLEST_POOL))[:patients].astype(np.int32)


def _pool(starts: Integers) -> Integers:
    return _counts(max(SMALLEST_POOL, 1 << int(starts.max(initial=0)).bit_length()))


@cache
def _counts(size: int) -> Integers:
    """A longer pool begins as a shorter one does."""
    return random_stream(0, "draws").poisson(size=size + PADDED).clip(max=255 // MOST_ROWS).astype(np.uint8)


def bootstrap_sum(starts: Integers, values: Floats) -> Floats:
    return _sum(_pool(starts), starts, values)


class RankedRows(NamedTuple):
    """Sorted by ascending risk, and cut into levels. The rows of a level count as tied."""

    starts: Integers
    events: Floats  # a row's weight if it had the event, and else 0
    non_events: Floats
    bounds: Integers  # the first row of each level, and then the number of rows


def bootstrap_levels(rows: RankedRows, totals: Floats, terms: Floats) -> tuple[dict[str, Floats], Floats]:
    """The areas under the ROC and precision-recall curves, and each term's weighted sum over the rows.

    `totals` has the replicates of the weight of the events, and of the non-events. `terms` is level × term × its
    value for an event and for a non-event.
    """
    running, sums = _sweep(_pool(rows.starts), *rows, totals.ravel(), terms)
    tp, fp, _, _, before, after, npv, inversions = running.reshape(-1, WIDTH)[2:]
    with np.errstate(invalid="ignore"):
        areas = {"pr_c1": (before + after) / (2 * tp), "average_precision": after / tp, "pr_c0": npv / (2 * fp)}
        return areas | {"roc": 1 - inversions / (tp * fp)}, sums


@compiled
def _add_rows(sums: Floats, counts: Integers, pool: Integers, starts: Integers, values: Floats) -> None:
    """Add each row's value, as often as each replicate takes it. `counts` is zero before and after."""
    value, held, pending = 0.0, 0, 0.0
    for row in range(starts.size):
        pending += values[row]
        # A patient's hours are adjacent, and are added as one.
        if not pending or (row + 1 < starts.size and starts[row + 1] == starts[row]):
            continue
        if held == MOST_ROWS or (held and pending != value):
            _add_counts(sums, counts, value, held)
            held = 0
        # Unsigned, since a check for negative indices would keep the loop from being vectorised.
        source = np.uint64(starts[row])
        for i in range(PADDED):
            counts[i] += pool[source + np.uint64(i)]
        value, held, pending = pending, held + 1, 0.0
    if held:
        _add_counts(sums, counts, value, held)


@compiled
def _add_counts(sums: Floats, counts: Integers, value: float, rows: int) -> None:
    sums[0] += value * rows
    for i in range(N_REPLICATES):
        sums[i + 1] += value * counts[i]
    for i in range(PADDED):
        counts[i] = 0


@compiled
def _sum(pool: Integers, starts: Integers, values: Floats) -> Floats:
    sums = np.zeros(WIDTH)
    _add_rows(sums, np.zeros(PADDED, np.uint8), pool, starts, values)
    return sums


@compiled
def _sweep(
    pool: Integers,
    starts: Integers,
    events: Floats,
    non_events: Floats,
    bounds: Integers,
    totals: Floats,
    terms: Floats,
) -> tuple[Floats, Floats]:
    """From the highest level down."""
    sums, term_sums = np.zeros(INVERSIONS + WIDTH), np.zeros((terms.shape[1], WIDTH))
    counts = np.zeros(PADDED, np.uint8)
    for i in range(2 * WIDTH):
        sums[EVENTS + i] = totals[i]
    for level in range(bounds.size - 2, -1, -1):
        first, end = bounds[level], bounds[level + 1]
        _add_rows(sums[TIED_TP:TIED_FP], counts, pool, starts[first:end], events[first:end])
        _add_rows(sums[TIED_FP:TP], counts, pool, starts[first:end], non_events[first:end])
        if sums[TIED_TP]:
            _add_events(sums)
        if sums[TIED_FP]:
            _add_non_events(sums)
        for term in range(terms.shape[1]):
            total, of_event, of_non_event = term_sums[term], terms[level, term, 0], terms[level, term, 1]
            for i in range(WIDTH):
                total[i] += of_event * sums[TIED_TP + i] + of_non_event * sums[TIED_FP + i]
        for i in range(2 * WIDTH):
            sums[TP + i] += sums[TIED_TP + i]
            sums[TIED_TP + i] = 0
    return sums, term_sums


@compiled
def _add_events(sums: Floats) -> None:
    for i in range(WIDTH):
        tied_tp, tied_fp, tp, fp = sums[TIED_TP + i], sums[TIED_FP + i], sums[TP + i], sums[FP + i]
        # TINY makes the PPV of no flags 1.
        sums[BEFORE + i] += tied_tp * ((tp + TINY) / (tp + fp + TINY))
        sums[AFTER + i] += tied_tp * ((tp + tied_tp) / (tp + tied_tp + fp + tied_fp + TINY))
        sums[INVERSIONS + i] += tied_tp * (fp + tied_fp / 2)


@compiled
def _add_non_events(sums: Floats) -> None:
    for i in range(WIDTH):
        tied_tp, tied_fp = sums[TIED_TP + i], sums[TIED_FP + i]
        fn, tn = _rest(sums[EVENTS + i], sums[TP + i] + tied_tp), _rest(sums[NON_EVENTS + i], sums[FP + i] + tied_fp)
        below, through = (tn + TINY) / (tn + fn + TINY), (tn + tied_fp) / (tn + tied_fp + fn + tied_tp + TINY)
        sums[NPV + i] += tied_fp * (below + through)


@compiled
def _rest(total: float, part: float) -> float:
    # Weights that are summed in another order leave rounding errors, which would pass for rows.
    return total - part if total - part > 1e-12 * total else 0.0
