"""Test rows with a model's predictions, and every metric of them in every bootstrap replicate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.evaluation.bootstrap import WIDTH, bootstrap_areas, bootstrap_sum
from equiprog.evaluation.calibration import calibration_slope
from equiprog.evaluation.metrics import ALL_METRICS, Confusion, ratio

# By metric: the observed value, then one for each bootstrap replicate. NaN where it is undefined.
Replicates = dict[str, Floats]


@dataclass(frozen=True)
class Sample:
    start: Integers  # identifies the patient: their start in the bootstrap's pool of counts
    outcome: Mask
    weight: Floats
    fold: Integers  # ascending
    score: Floats
    risk: Floats
    flagged: Array  # a mask; the matched control flags a share of each row that ties
    folds: int
    cross_validated: bool
    threshold_probability: float | None  # for net benefit; None where `risk` is not a probability
    hourly: bool = False

    @property
    def weighted(self) -> bool:
        return bool((self.weight != self.weight[:1]).any())

    def take(self, rows: Integers | Mask | slice) -> "Sample":
        columns = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **columns)  # type: ignore[arg-type]

    def by_fold(self) -> list["Sample"]:
        ends = np.searchsorted(self.fold, np.arange(self.folds + 1))
        return [self.take(slice(ends[fold], ends[fold + 1])) for fold in range(self.folds)]

    def as_one_fold(self) -> "Sample":
        return replace(self, fold=np.zeros_like(self.fold), folds=1)

    def repeats(self) -> list["Sample"]:
        """Cross-validation folds are pooled. A holdout's repeats test the same rows, so their metrics are averaged."""
        return [self] if self.cross_validated else self.by_fold()

    def cells(self) -> list[Array]:
        """Each row's share in each cell of a `Confusion`."""
        return [(self.outcome == kind) * share for kind in (False, True) for share in (1 - self.flagged, self.flagged)]

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(*(bootstrap_sum(self.start, self.weight * cell) for cell in self.cells()))

    def patients(self, rows: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.start[rows])))

    def effective_size(self, rows: Mask) -> float:
        return effective_size(self.start[rows], self.weight[rows])


def effective_size(patient: Integers, weight: Floats) -> float:
    """Kish's effective sample size. Several rows of one patient, or unequal weights, make it smaller."""
    weights = np.bincount(np.unique(patient, return_inverse=True)[1], weight)
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0


def measure(sample: Sample) -> tuple[Replicates, list[Confusion]]:
    """Every metric, and each repeat's confusion table."""
    repeats = sample.repeats()
    values = averaged([_measure(repeat) for repeat in repeats])
    tables = [repeat.confusion for repeat in repeats]
    return {name: values.get(name, np.full(WIDTH, np.nan)) for name in ALL_METRICS}, tables


def averaged(repeats: Sequence[Replicates]) -> Replicates:
    """Over the repeats in which a metric is defined."""
    stacked = {name: np.array([repeat[name] for repeat in repeats]) for name in repeats[0]}
    return {name: ratio(np.nansum(rows, axis=0), np.isfinite(rows).sum(axis=0)) for name, rows in stacked.items()}


def _measure(sample: Sample) -> Replicates:
    start, outcome, weight, risk, table = sample.start, sample.outcome, sample.weight, sample.risk, sample.confusion
    values, rising = table.metrics(sample.threshold_probability), np.argsort(risk, kind="stable")
    falling = rising[::-1]
    values["pr_c1"], values["average_precision"], values["roc"] = bootstrap_areas(
        start[falling], risk[falling], outcome[falling], weight[falling]
    )
    values["pr_c0"] = bootstrap_areas(start[rising], 1 - risk[rising], ~outcome[rising], weight[rising])[0]
    if sample.threshold_probability is not None:
        slope, influence = calibration_slope(risk, outcome, weight)
        observed = table.true_positive + table.false_negative
        values["observed_expected"] = ratio(observed, bootstrap_sum(start, weight * risk))
        values["brier"] = ratio(bootstrap_sum(start, weight * (risk - outcome) ** 2), sum(table))
        moved = bootstrap_sum(start, influence)
        values["calibration_slope"] = slope + moved - moved[0]
    return values
