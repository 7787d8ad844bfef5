"""A method's result for one target: what was chosen, its test predictions, and their metrics by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.cohort.groups import Group
from equiprog.cohort.model import Cohort
from equiprog.scoring.metrics import METRICS, all_metrics
from equiprog.scoring.selection import Figures
from equiprog.store.artifacts import Manifest


@dataclass(frozen=True)
class Predictions:
    """For each fold's test rows in turn, which is the same order for every method."""

    row: Integers  # into the cohort
    fold: Integers
    score: Floats
    risk: Floats
    flagged: Mask


class Candidate(BaseModel):
    """A unit count in a fold, with its validation figures by epoch."""

    fold: int
    units: int
    epoch: int
    history: dict[int, Figures]

    @property
    def figures(self) -> Figures:
        return self.history[self.epoch]


class Choice(BaseModel):
    fold: int
    units: int
    epoch: int
    threshold: float
    note: str


class GroupMetrics(BaseModel):
    group: Group
    n: int
    events: int
    values: dict[str, float | None]


class Evaluation(Manifest):
    method: str
    target: str
    metrics: list[GroupMetrics]
    choices: Sequence[Choice] = ()
    candidates: Sequence[Candidate] = ()


def score_groups(cohort: Cohort, predictions: Predictions, groups: Sequence[Group]) -> list[GroupMetrics]:
    """A rotation's folds are pooled. A holdout's repeats test the same rows, so their metrics are averaged."""
    repeats = 1 if cohort.manifest.rotates else cohort.manifest.folds
    tested = predictions.row.reshape(repeats, -1)[0]
    by_repeat = list(zip(predictions.risk.reshape(repeats, -1), predictions.flagged.reshape(repeats, -1), strict=True))
    results = []
    for group in groups:
        members = np.flatnonzero(cohort.members(group)[tested])
        outcome, weight = cohort.outcome[tested[members]], cohort.weight[tested[members]]
        each = [all_metrics(outcome, risk[members], flagged[members], weight) for risk, flagged in by_repeat]
        values = {name: mean_of_defined([repeat[name] for repeat in each]) for name in METRICS}
        results.append(GroupMetrics(group=group, n=len(members), events=int(outcome.sum()), values=values))
    return results


def mean_of_defined(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
