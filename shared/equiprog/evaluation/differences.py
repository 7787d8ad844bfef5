"""Paired differences between two models on the same test rows, each tested over patients and over folds."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from equiprog.arrays import Floats
from equiprog.evaluation.intervals import ALPHA, Z, bootstrap_se
from equiprog.evaluation.metrics import Confusion
from equiprog.evaluation.ranking import Ranking
from equiprog.evaluation.sample import Sample

POWER = 0.8
# An isotonic risk of 0 for a patient who dies would make the log loss infinite.
LEAST_LIKELIHOOD = 1e-6
LOSSES = ("log_loss", "brier")


class Difference(NamedTuple):
    """Its confidence interval and `p` are the more conservative of two: by bootstrap of patients, and over folds."""

    value: float
    low: float
    high: float
    p: float
    detectable: float  # the true difference that would be found with 80% power

    @property
    def rises(self) -> bool:
        return self.p < ALPHA and self.value > 0

    @property
    def falls(self) -> bool:
        return self.p < ALPHA and self.value < 0


def flag_differences(before: Sample, after: Sample) -> dict[str, Difference]:
    """Of the metrics that are sums over rows, so that each fold has its own part of a difference."""
    metrics: dict[str, Callable[[Confusion], Any]] = {
        "recall_c1": Confusion.recall,
        "recall_c0": Confusion.specificity,
        "balanced_accuracy": Confusion.balanced_accuracy,
        "net_benefit": lambda table: table.net_benefit(before.threshold_probability),
    }
    old, new = before.confusion, after.confusion
    # The tables if one fold's flags alone were changed.
    by_fold = Confusion(
        *(
            whole[0] + np.bincount(before.fold, before.weight * (1.0 * changed - cell), before.folds)
            for whole, cell, changed in zip(old, before.cells(), after.cells(), strict=True)
        )
    )
    found = {}
    for name, metric in metrics.items():
        start = metric(old)
        if math.isfinite(start[0]):
            change = metric(new) - start
            found[name] = _test_difference(change[0], bootstrap_se(change), metric(by_fold) - start[0])
    return found


def loss_differences(before: Sample, after: Sample) -> dict[str, Difference]:
    """Of the mean log loss and the Brier score. Both fall as the risks come nearer the truth."""
    if before.threshold_probability is None or not len(before.outcome):
        return {}
    old, new = (np.where(sample.outcome, sample.risk, 1 - sample.risk) for sample in (before, after))
    by_row = np.log(old.clip(LEAST_LIKELIHOOD) / new.clip(LEAST_LIKELIHOOD)), (1 - new) ** 2 - (1 - old) ** 2
    share, found = before.weight / before.weight.sum(), {}
    for name, change in zip(LOSSES, by_row, strict=True):
        parts = share * change
        found[name] = _test_sum(before, parts, parts - share * parts.sum())
    return found


def auc_difference(before: Sample, after: Sample) -> dict[str, Difference]:
    """On scores and within folds, since each fold has its own calibration. A fold counts by its events.

    It is the mean change in the events' placement values (DeLong et al. 1988). Empty if no fold has both classes.
    """
    parts, event_weight, influence = (np.zeros(len(before.outcome)) for _ in range(3))
    ends = np.searchsorted(before.fold, np.arange(before.folds + 1))
    for rows in map(slice, ends[:-1], ends[1:]):
        outcome, weight = before.outcome[rows], before.weight[rows]
        if outcome.any() and not outcome.all():
            change = _placements(after.take(rows)) - _placements(before.take(rows))
            event_weight[rows] = weight * outcome
            parts[rows] = event_weight[rows] * change
            events, share = event_weight[rows].sum(), weight * ~outcome / weight[~outcome].sum()
            influence[rows] = share * (events * change - parts[rows].sum())
    if not (total := event_weight.sum()):
        return {}
    # Events are centred on the mean of all folds: a fold's own mean would hide the variance of its few events.
    influence += parts - event_weight * parts.sum() / total
    return {"roc": _test_sum(before, parts / total, influence / total)}


def _placements(fold: Sample) -> Floats:
    """For each row, the share of the other class that the scores put on the right side of it. A tie counts half."""
    ranking, place = Ranking(fold.start, fold.score, fold.outcome, fold.weight), np.empty(len(fold.score), np.int64)
    (_, events, non_events), scores = ranking.risks, ranking.rows.values
    place[ranking.order] = np.append(0, scores[1:] != scores[:-1]).cumsum()
    below = [((weights.cumsum() - weights / 2) / weights.sum())[place] for weights in (non_events, events)]
    return np.asarray(np.where(fold.outcome, below[0], 1 - below[1]))


def _test_sum(sample: Sample, parts: Floats, influence: Floats) -> Difference:
    """The rows' `parts` add up to the difference. `influence` is how far one more copy of each row would move it.

    A patient's count in a bootstrap replicate has variance 1, so the standard error needs no replicates.
    """
    by_patient = influence if sample.one_row_each else np.bincount(sample.start, influence)
    by_fold = np.bincount(sample.fold, parts, sample.folds).astype(float)
    return _test_difference(parts.sum(), math.sqrt((by_patient**2).sum()), by_fold)


def _test_difference(value: float, error: float, by_fold: Floats) -> Difference:
    from scipy.special import stdtr, stdtrit  # slow to import

    # Rounding errors would pass for a steady difference.
    value, error, by_fold = round(float(value), 12) + 0.0, round(error, 12), by_fold.round(12)
    folds = len(by_fold)
    half_width, detectable = Z * error, (Z + NormalDist().inv_cdf(POWER)) * error
    p = 2 * NormalDist().cdf(-abs(value) / error) if error else float(value == 0)
    if folds == 1:
        # One split, trained once, cannot tell a method from a change of seed.
        p = 1
    elif error := float(by_fold.std(ddof=1)) * math.sqrt(folds):
        needed, margin = stdtrit(folds - 1, [1 - ALPHA / 2, POWER]).tolist()
        half_width, detectable = max(half_width, needed * error), max(detectable, (needed + margin) * error)
        p = max(p, 2 * float(stdtr(folds - 1, -abs(value) / error)))
    return Difference(value, value - half_width, value + half_width, p, detectable)
