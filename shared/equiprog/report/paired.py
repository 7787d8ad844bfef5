"""Standard errors of a method's change from the original. Both meet the same folds, so the folds are paired."""

from collections.abc import Iterable

import numpy as np

from equiprog.cohort.groups import Group
from equiprog.cohort.model import Cohort
from equiprog.report.findings import ByMetric
from equiprog.scoring.evaluation import Predictions, standard_error
from equiprog.scoring.metrics import METRICS, all_metrics


class Baseline:
    def __init__(self, cohort: Cohort, original: Predictions, groups: Iterable[Group]) -> None:
        self._outcome, self._weight = cohort.outcome[original.row], cohort.weight[original.row]
        self._places = {}
        for group in groups:
            members = cohort.members(group)[original.row]
            folds = range(cohort.manifest.folds)
            self._places[group] = [np.flatnonzero(members & (original.fold == fold)) for fold in folds]
        self._original = {group: self._by_fold(original, group) for group in self._places}

    def _by_fold(self, own: Predictions, group: Group) -> list[ByMetric]:
        return [
            all_metrics(self._outcome[at], own.risk[at], own.flagged[at], self._weight[at])
            for at in self._places[group]
        ]

    def change_errors(self, corrected: Predictions, group: Group) -> ByMetric:
        pairs = list(zip(self._original[group], self._by_fold(corrected, group), strict=True))
        return {
            name: standard_error([difference(before[name], after[name]) for before, after in pairs]) for name in METRICS
        }


def difference(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before
