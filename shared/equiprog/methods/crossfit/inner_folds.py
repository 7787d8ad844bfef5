"""A fold's training and validation rows, split five ways."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from equiprog.arrays import Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.partition import Training, Validation
from equiprog.data.settings import KFold
from equiprog.errors import NotApplicable
from equiprog.methods.base import Fold
from equiprog.streams import random_stream

INNER_FOLDS = 5


@dataclass(frozen=True)
class InnerFolds:
    """Each row validates the models that its inner fold did not train."""

    everyone: Validation
    fold: Integers  # by row

    @classmethod
    def of(cls, cohort: Cohort, outer_fold: int, seed: int) -> Self:
        if cohort.why_no_summaries:
            raise NotApplicable(cohort.why_no_summaries)
        partition = cohort.partition(outer_fold)
        rows = np.union1d(partition.training, partition.validation)
        outcome, groups = cohort.outcome[rows], list(cohort.group_codes[:, rows])
        inner_seed = int(random_stream(seed, "parts", outer_fold).integers(2**31))
        labelled, protocol = np.ones_like(outcome), KFold(folds=INNER_FOLDS)
        fold = stratified_group_split(cohort.patient[rows], outcome, labelled, groups, protocol, inner_seed)
        if not np.bincount(2 * fold + outcome, minlength=2 * INNER_FOLDS).all():
            raise NotApplicable(f"it needs events and non-events in each of {INNER_FOLDS} parts of the patients")
        return cls(Validation(rows, outcome, cohort.weight[rows]), fold)

    def training(self, fold: int) -> Training:
        others = self.everyone.where(self.fold != fold)
        return Training(others.rows, others.outcome, others.weight)

    def held_out(self, fold: int) -> Validation:
        return self.everyone.where(self.fold == fold)


def inner_folds(fold: Fold) -> InnerFolds:
    inner: InnerFolds = fold.cached("inner folds", lambda: InnerFolds.of(fold.cohort, fold.index, fold.seed))
    return inner
