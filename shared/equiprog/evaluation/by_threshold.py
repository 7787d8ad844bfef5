"""What other thresholds would do to a group's flags."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.evaluation.metrics import Confusion
from equiprog.evaluation.results import Predictions
from equiprog.evaluation.selection import TOLERANCE

MOST_THRESHOLDS = 10


class ThresholdCounts(NamedTuple):
    threshold: float  # a row is flagged if its `risk` reaches it
    table: Confusion  # weighted, and the mean over a holdout's repeats
    patients: Confusion  # with a row in each cell; over repeats, the fewest


def risk_thresholds(in_use: float) -> list[float]:
    """Round risks on both sides of the one in use."""
    step = _round_step(min(max(in_use, 1e-6) / 7, 0.1))
    return [threshold for count in range(1, MOST_THRESHOLDS + 1) if (threshold := round(count * step, 12)) < 1]


def point_thresholds(scores: Floats) -> list[float]:
    """Round scores within the bulk of them. None is picked for being a patient's score."""
    low, high = np.quantile(scores, [0.02, 0.99]).tolist()
    if high <= low:
        return []
    step = _round_step((high - low) / MOST_THRESHOLDS)
    step = max(step, 1) if (scores == scores.round()).all() else step
    return [round(count * step, 12) for count in range(math.floor(low / step) + 1, math.floor(high / step) + 1)]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least * (1 - 1e-9))


def count_by_threshold(
    cohort: Cohort, tested: Predictions, groups: Sequence[Group], thresholds: Sequence[float]
) -> dict[Group, list[ThresholdCounts]]:
    """`thresholds` ascend."""
    steps, repeats = len(thresholds) + 1, 1 if cohort.manifest.cross_validated else cohort.manifest.folds
    reached = np.searchsorted(np.array(thresholds) - TOLERANCE, tested.risk, side="right").astype(np.int16)
    # Repeat × outcome × how many thresholds the row reaches.
    kind = (tested.fold * (repeats > 1) * 2 + cohort.outcome[tested.row]).astype(np.int16)
    weight, patient = cohort.weight[tested.row], cohort.patient[tested.row]
    alone, found = cohort.patients(np.ones_like(cohort.outcome)) == len(cohort.row), {}

    def summed(kinds: Integers, places: Integers, weights: Floats | None = None) -> Floats:
        counts = np.bincount(kinds * steps + places, weights, 2 * repeats * steps)
        return counts.reshape(repeats, 2, steps).astype(np.float64)

    for group in groups:
        rows = np.flatnonzero(cohort.members(group)[tested.row])
        kinds, places = kind[rows], reached[rows]
        weights = summed(kinds, places, weight[rows])
        table = _cells(weights, weights).mean(axis=1)
        each, lowest, highest = (kinds, places, places) if alone else _by_patient(patient[rows], kinds, places)
        patients = _cells(summed(each, lowest), summed(each, highest)).min(axis=1).astype(int)
        columns = zip(thresholds, table.T.tolist(), patients.T.tolist(), strict=True)
        found[group] = [ThresholdCounts(at, Confusion(*cells), Confusion(*counts)) for at, cells, counts in columns]
    return found


def _by_patient(patient: Integers, kind: Integers, reached: Integers) -> tuple[Integers, Integers, Integers]:
    """For each patient and kind of row: the kind, and the fewest and the most thresholds that such a row reaches."""
    kinds = int(kind.max(initial=0)) + 1
    key, size = patient.astype(np.int64) * kinds + kind, (int(patient.max(initial=0)) + 1) * kinds
    lowest, highest = np.full(size, MOST_THRESHOLDS + 1, reached.dtype), np.full(size, -1, reached.dtype)
    np.minimum.at(lowest, key, reached)
    np.maximum.at(highest, key, reached)
    present = np.flatnonzero(highest >= 0)
    return present % kinds, lowest[present], highest[present]


def _cells(unflagged: Floats, flagged: Floats) -> Floats:
    """From repeat × outcome × thresholds reached, to cell of a `Confusion` × repeat × threshold."""
    below, above = unflagged.cumsum(axis=2)[..., :-1], flagged[..., ::-1].cumsum(axis=2)[..., ::-1][..., 1:]
    return np.array([below[:, 0], above[:, 0], below[:, 1], above[:, 1]])
