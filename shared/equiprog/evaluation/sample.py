"""Test rows with a model's predictions, and every metric of them in every bootstrap replicate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.data.patients import count_patients
from equiprog.evaluation.bootstrap import WIDTH, bootstrap_sum
from equiprog.evaluation.metrics import ALL_METRICS, Confusion, ratio
from equiprog.evaluation.ranking import Ranking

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
    one_row_each: bool = False  # it is known that no patient has several rows

    @property
    def weighted(self) -> bool:
        return bool((self.weight != self.weight[:1]).any())

    def take(self, rows: Integers | Mask | slice) -> "Sample":
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)  # several times as fast to index by
        columns = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **columns)  # type: ignore[arg-type]

    def by_fold(self) -> list["Sample"]:
        ends = np.searchsorted(self.fold, np.arange(self.folds + 1))
        return [self.take(slice(ends[fold], ends[fold + 1])) for fold in range(self.folds)]

    def as_one_fold(self) -> "Sample":
        return replace(self, fold=np.zeros_like(self.fold), folds=1)

    def repeats(self) -> list["Sample"]:
        """Cross-validation folds are pooled. A holdout's repeats test the same rows, so their metrics are averaged."""
        return [self] if self.cross_validated or self.folds == 1 else self.by_fold()

    def cells(self) -> list[Array]:
        """Each row's share in each cell of a `Confusion`."""
        cleared = ~self.flagged if self.flagged.dtype == np.bool_ else 1 - self.flagged
        return [kind * share for kind in (~self.outcome, self.outcome) for share in (cleared, self.flagged)]

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(*(bootstrap_sum(self.start, self.weight * cell) for cell in self.cells()))

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.start, self.risk, self.outcome, self.weight)

    def patients(self, rows: Mask) -> int:
        return int(np.count_nonzero(rows)) if self.one_row_each else count_patients(self.start[rows])

    def effective_size(self, rows: Mask) -> float:
        return effective_size(None if self.one_row_each else self.start[rows], self.weight[rows])


def effective_size(patient: Integers | None, weight: Floats) -> float:
    """Kish's effective sample size. Several rows of one patient, or unequal weights, make it smaller.

    Without `patient`, each row counts as one.
    """
    weights = weight if patient is None else np.bincount(np.unique(patient, return_inverse=True)[1], weight)
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0


def measure(sample: Sample) -> tuple[Replicates, list[Confusion]]:
    """Every metric, and each repeat's confusion table."""
    repeats = sample.repeats()
    values = averaged([_measure(repeat) for repeat in repeats])
    tables = [repeat.confusion for repeat in repeats]
    return {name: values.get(name, np.full(WIDTH, np.nan)) for name in ALL_METRICS}, tables


def averaged(repeats: Sequence[Replicates]) -> Replicates:
    """Over the repeats in which a metric is defined."""
    if len(repeats) == 1:
        return repeats[0]
    names = dict.fromkeys(name for repeat in repeats for name in repeat)
    stacked = {name: np.array([repeat[name] for repeat in repeats if name in repeat]) for name in names}
    return {name: ratio(np.nansum(rows, axis=0), np.isfinite(rows).sum(axis=0)) for name, rows in stacked.items()}


def _measure(sample: Sample) -> Replicates:
    table, probability = sample.confusion, sample.threshold_probability
    totals = np.array([table.true_positive + table.false_negative, table.true_negative + table.false_positive])
    return table.metrics(probability) | sample.ranking.replicates(totals, probabilities=probability is not None)
