"""Test rows with a model's predictions, and every metric of them under every draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.evaluation.bootstrap import WIDTH, areas, total
from equiprog.evaluation.metrics import ALL_METRICS, Confusion, ratio
from equiprog.evaluation.slope import calibration_slope

# By metric: as observed, then under each draw. NaN where it is undefined.
Replicates = dict[str, Floats]


@dataclass(frozen=True)
class Sample:
    start: Integers  # the patient, as their place in the pool of draws
    outcome: Mask
    weight: Floats
    fold: Integers  # ascending
    score: Floats
    risk: Floats
    flagged: Array  # a mask; the matched control flags a share of each row that ties
    folds: int
    cross_validated: bool
    threshold_probability: (
        float | None
    )  # the risk at which net benefit weighs false alarms; None where `risk` is no probability
    hourly: bool = False

    def take(self, rows: Integers | Mask | slice) -> "Sample":
        columns = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **columns)  # type: ignore[arg-type]

    def by_fold(self) -> list["Sample"]:
        ends = np.searchsorted(self.fold, np.arange(self.folds + 1))
        return [self.take(slice(ends[fold], ends[fold + 1])) for fold in range(self.folds)]

    def repeats(self) -> list["Sample"]:
        """A rotation's folds are pooled. A holdout's repeats test the same rows, so their metrics are averaged."""
        return [self] if self.cross_validated else self.by_fold()

    def cells(self) -> list[Array]:
        """Each row's share in each cell of a `Confusion`."""
        return [(self.outcome == kind) * share for kind in (False, True) for share in (1 - self.flagged, self.flagged)]

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(*(total(self.start, self.weight * cell) for cell in self.cells()))

    def patients(self, rows: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.start[rows])))

    def effective_size(self, rows: Mask) -> float:
        return effective_size(self.start[rows], self.weight[rows])


def effective_size(patient: Integers, weight: Floats) -> float:
    """Kish's: a patient's several rows, or unequal weights, tell less than as many patients."""
    weights = np.bincount(np.unique(patient, return_inverse=True)[1], weight)
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0


def measure(sample: Sample) -> tuple[Replicates, list[Confusion]]:
    """Every metric, and each repeat's confusion table."""
    repeats = sample.repeats()
    tables = [own.confusion for own in repeats]
    drawn = averaged([_measure(own, table) for own, table in zip(repeats, tables, strict=True)])
    return {name: drawn.get(name, np.full(WIDTH, np.nan)) for name in ALL_METRICS}, tables


def averaged(repeats: Sequence[Replicates]) -> Replicates:
    """Over the repeats in which a metric is defined."""
    stacked = {name: np.array([own[name] for own in repeats]) for name in repeats[0]}
    return {name: ratio(np.nansum(own, axis=0), np.isfinite(own).sum(axis=0)) for name, own in stacked.items()}


def _measure(sample: Sample, table: Confusion) -> Replicates:
    start, outcome, weight, risk = sample.start, sample.outcome, sample.weight, sample.risk
    drawn, rising = table.metrics(sample.threshold_probability), np.argsort(risk, kind="stable")
    falling = rising[::-1]
    drawn["pr_c1"], drawn["average_precision"], drawn["roc"] = areas(
        start[falling], risk[falling], outcome[falling], weight[falling]
    )
    drawn["pr_c0"] = areas(start[rising], 1 - risk[rising], ~outcome[rising], weight[rising])[0]
    if sample.threshold_probability is not None:
        slope, influence = calibration_slope(risk, outcome, weight)
        drawn["observed_expected"] = ratio(table.true_positive + table.false_negative, total(start, weight * risk))
        drawn["brier"] = ratio(total(start, weight * (risk - outcome) ** 2), sum(table))
        moved = total(start, influence)
        drawn["calibration_slope"] = slope + moved - moved[0]
    return drawn
