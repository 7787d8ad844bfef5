"""A method's result for one target: what was chosen, its test predictions, and their metrics by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.cohort.groups import Group
from equiprog.cohort.model import Cohort
from equiprog.scoring.metrics import METRICS, all_metrics
from equiprog.scoring.selection import Decision, Figures
from equiprog.store.artifacts import Manifest


@dataclass(frozen=True)
class Predictions:
    """For each fold's test rows in turn, which is the same order for every method."""

    row: Integers  # into the cohort
    fold: Integers
    score: Floats
    risk: Floats
    flagged: Mask

    @classmethod
    def of(cls, fold: int, rows: Integers, scores: Floats, decision: Decision) -> "Predictions":
        return cls(rows, np.full(len(rows), fold, np.int16), scores, *decision(scores))

    @classmethod
    def joined(cls, folds: Sequence["Predictions"]) -> "Predictions":
        return cls(*map(np.concatenate, zip(*(vars(fold).values() for fold in folds), strict=True)))

    @classmethod
    def none(cls) -> "Predictions":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int16), np.zeros(0), np.zeros(0), np.zeros(0, np.bool_))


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
    fit: str  # the model's key in the store


class GroupMetrics(BaseModel):
    group: Group
    n: int
    events: int
    values: dict[str, float | None]
    errors: dict[str, float | None] = {}  # standard errors over folds or repeats


class Evaluation(Manifest):
    method: str
    target: str
    model: str = ""  # its label in a grid
    not_applicable: str = ""  # why it could not run, to follow "because"; there are then no metrics or predictions
    private_note: str = ""  # the row counts behind that reason or a choice's note; they may be small cells
    metrics: list[GroupMetrics] = []
    choices: Sequence[Choice] = ()
    candidates: Sequence[Candidate] = ()


def score_groups(cohort: Cohort, predictions: Predictions, groups: Sequence[Group]) -> list[GroupMetrics]:
    """A rotation's folds are pooled. A holdout's repeats test the same rows, so their metrics are averaged."""
    rotates, folds = cohort.manifest.rotates, cohort.manifest.folds
    outcome, weight = cohort.outcome[predictions.row], cohort.weight[predictions.row]

    def measure(at: Integers) -> dict[str, float | None]:
        return all_metrics(outcome[at], predictions.risk[at], predictions.flagged[at], weight[at])

    results = []
    for group in groups:
        members = np.flatnonzero(cohort.members(group)[predictions.row])
        parts = np.split(members, np.searchsorted(predictions.fold[members], np.arange(1, folds)))
        each = [measure(part) for part in parts]
        by_metric = {name: [fold[name] for fold in each] for name in METRICS}
        values = measure(members) if rotates else {name: mean_of_defined(own) for name, own in by_metric.items()}
        errors = {name: standard_error(own) for name, own in by_metric.items()}
        counted = outcome[members if rotates else parts[0]]
        results.append(GroupMetrics(group=group, n=len(counted), events=counted.sum(), values=values, errors=errors))
    return results


def standard_error(values: Sequence[float | None]) -> float | None:
    """Of the mean of those that are defined."""
    defined = [value for value in values if value is not None]
    if (count := len(defined)) < 2:
        return None
    return math.dist(defined, [fmean(defined)] * count) / math.sqrt(count * (count - 1))


def mean_of_defined(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
