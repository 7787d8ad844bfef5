"""A method's result for one target: what was chosen, its test predictions, and their metrics by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group, Membership
from equiprog.data.inputs.scored import ScoredInputs
from equiprog.evaluation.bootstrap import patient_starts
from equiprog.evaluation.curves import Band, risk_bands
from equiprog.evaluation.fitted import FittedFold, Prediction, RoutedModel
from equiprog.evaluation.intervals import Estimate, estimates
from equiprog.evaluation.metrics import ALL_METRICS, METRICS, OF_RISKS, Confusion, all_metrics
from equiprog.evaluation.sample import Sample, averaged, measure
from equiprog.evaluation.selection import ValidationMetrics
from equiprog.store.artifacts import Manifest


@dataclass(frozen=True)
class Predictions(FittedFold):
    """For each fold's test rows in turn, which is the same order for every method."""

    row: Integers  # into the cohort
    fold: Integers
    score: Floats
    risk: Floats
    flagged: Mask

    @classmethod
    def on_test_rows(cls, cohort: Cohort, fitted: Sequence[FittedFold]) -> "Predictions":
        """`fitted` has each fold's model."""
        folds = []
        for fold, model in enumerate(fitted):
            rows = cohort.partition(fold).test
            inputs, score = cohort.inputs(fold, rows), cohort.manifest.score
            read = ScoredInputs(cohort.scores[score.column][rows], inputs) if score else inputs
            predicted = model.predict(read, cohort.membership.take(rows))
            folds.append(cls(rows, np.full(len(rows), fold, np.int16), *predicted))
        return cls.joined(folds)

    @classmethod
    def routed(cls, cohort: Cohort, routes: Sequence[tuple[Group, "Predictions"]]) -> "Predictions":
        """Each row keeps the prediction of the first group that it is in. Some group must be everyone."""
        first = routes[0][1]
        predicted = RoutedModel(routes).predict(np.arange(len(first.row)), cohort.membership.take(first.row))
        return cls(first.row, first.fold, *predicted)

    @classmethod
    def joined(cls, folds: Sequence["Predictions"]) -> "Predictions":
        return cls(*map(np.concatenate, zip(*(vars(fold).values() for fold in folds), strict=True)))

    @classmethod
    def none(cls) -> "Predictions":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int16), np.zeros(0), np.zeros(0), np.zeros(0, np.bool_))

    def predict(self, inputs: Integers, groups: Membership) -> Prediction:
        """They stand in for their models on these same rows, which `inputs` gives by position."""
        return Prediction(self.score[inputs], self.risk[inputs], self.flagged[inputs])

    def sample(self, cohort: Cohort, threshold_probability: float | None) -> Sample:
        start = patient_starts(int(cohort.patient.max()) + 1)[cohort.patient[self.row]]
        outcome, weight, protocol = cohort.outcome[self.row], cohort.weight[self.row], cohort.manifest
        predicted = self.fold, self.score, self.risk, self.flagged
        return Sample(
            start,
            outcome,
            weight,
            *predicted,
            protocol.folds,
            protocol.cross_validated,
            threshold_probability,
            protocol.hourly,
            one_row_each=cohort.one_row_each and (protocol.cross_validated or protocol.folds == 1),
        )


class Candidate(BaseModel):
    """A unit count in a fold, with its validation metrics by epoch."""

    fold: int
    units: int
    epoch: int
    history: dict[int, ValidationMetrics]

    @property
    def metrics(self) -> ValidationMetrics:
        return self.history[self.epoch]


class Choice(BaseModel):
    fold: int
    units: int
    epoch: int
    threshold: float
    note: str
    fit: str  # the model's key in the store
    equal_recall: list[tuple[Group, float]] = []  # the lower thresholds that crossfit with equal recall would use

    def with_equal_recall(self) -> "Choice":
        names = ", ".join(group.name for group, _ in self.equal_recall)
        notes = self.note, names and f"the threshold is lower for {names}"
        return self.model_copy(update={"note": "; ".join(filter(None, notes))})

    @classmethod
    def of_repair(cls, fold: int, threshold: float, note: str = "") -> "Choice":
        """It has no unit count, no epoch and no one stored model."""
        return cls(fold=fold, units=1, epoch=1, threshold=threshold, note=note, fit="")


class Patients(NamedTuple):
    """How many have a row of each kind, which decides what may be shared. Over repeats, the fewest but for none."""

    events: int
    non_events: int
    cleared: int
    falsely_flagged: int
    missed: int
    caught: int


class GroupMetrics(BaseModel):
    group: Group
    n: int
    events: int
    values: dict[str, float | None]
    errors: dict[str, float | None] = {}  # standard errors over folds or repeats
    intervals: dict[str, tuple[float, float]] = {}
    gaps: dict[str, Estimate] = {}  # the group less all other rows, for the metrics that the flags decide
    patients: Patients = Patients(0, 0, 0, 0, 0, 0)
    bands: list[Band] = []
    hourly: bool = False
    alerts: "GroupMetrics | None" = None  # of repeated scores: `ALERT_METRICS`, and counts of stays

    def of_flags_alone(self) -> "GroupMetrics":
        """Flags rank nobody and state no risk."""
        kept = {name: interval for name, interval in self.intervals.items() if name not in OF_RISKS}
        errors = {name: None if name in OF_RISKS else error for name, error in self.errors.items()}
        values = self.values | dict.fromkeys(OF_RISKS)
        return self.model_copy(update={"values": values, "errors": errors, "intervals": kept})

    @property
    def cases(self) -> tuple[int, int]:
        """Events and non-events; but on an hourly task, where one stay has many, the patients with any."""
        return self.patients[:2] if self.hourly else (self.events, self.n - self.events)


class GivenScore(BaseModel):
    """An existing model's output, evaluated as it is."""

    method: str  # its label, which its evaluation has as `method`
    column: str
    thresholds: list[float]  # on the score's own scale: the one given, or each fold's if cross-fitted
    cross_fitted: bool
    points: bool
    lower_is_riskier: bool
    threshold_probability: float | None  # the risk that its thresholds stand for, unless it is points
    flags: bool = False  # the column only says who was flagged; `points` is then set too
    flagged_from: float | None = None  # the risk that such flags stand for, if the study says


class ScorePair(NamedTuple):
    first: str
    second: str
    by_group: list[tuple[Group, dict[str, Estimate]]]  # the second's metrics less the first's

    @property
    def changes(self) -> dict[Group, dict[str, Estimate]]:
        return dict(self.by_group)


class ScorePairs(Manifest):
    pairs: list[ScorePair]


class Evaluation(Manifest):
    method: str
    target: str
    model: str = ""  # its label in a grid
    not_applicable: str = ""  # why it could not run, to follow "because"; there are then no metrics or predictions
    private_note: str = ""  # the row counts behind that reason or a choice's note; they may be small cells
    metrics: list[GroupMetrics] = []
    choices: Sequence[Choice] = ()
    candidates: Sequence[Candidate] = ()
    given: GivenScore | None = None

    @property
    def benefit_probability(self) -> float | None:
        """For net benefit alone, which flags have too, though they state no risk."""
        return self.given.flagged_from if self.given and self.given.flags else self.threshold_probability

    @property
    def threshold_probability(self) -> float | None:
        """The mean threshold. The original's weighs the false alarms of every method, so that net benefits compare."""
        if self.given:
            return self.given.threshold_probability
        return round(fmean(choice.threshold for choice in self.choices), 12)


def score_groups(
    cohort: Cohort, predictions: Predictions, groups: Sequence[Group], threshold_probability: float | None
) -> list[GroupMetrics]:
    whole = predictions.sample(cohort, threshold_probability)
    totals = [repeat.confusion for repeat in whole.repeats()]
    return [_score(group, whole, cohort.members(group)[predictions.row], totals) for group in groups]


def _score(group: Group, whole: Sample, members: Mask, totals: Sequence[Confusion]) -> GroupMetrics:
    sample = whole if members.all() else whole.take(members)
    replicates, tables = measure(sample)
    found = estimates(replicates, lambda: sample, sample.weighted)
    rest = averaged([table.metrics(whole.threshold_probability) for table in map(Confusion.without, totals, tables)])
    others = estimates(rest, cache(lambda: whole.take(~members)), sample.weighted)
    gaps = {name: found[name].minus(estimate) for name, estimate in others.items() if name in found}
    return _group_metrics(group, sample, found, gaps)


def score_rows(group: Group, sample: Sample) -> GroupMetrics:
    """Of these rows alone, with no gaps to any others."""
    return _group_metrics(group, sample, estimates(measure(sample)[0], lambda: sample, sample.weighted), {})


def _group_metrics(group: Group, sample: Sample, found: dict[str, Estimate], gaps: dict[str, Estimate]) -> GroupMetrics:
    counted = sample.repeats()[0].outcome
    tested_folds = sample.by_fold() if sample.folds > 1 else []
    folds = [all_metrics(fold.outcome, fold.risk, fold.flagged, fold.weight) for fold in tested_folds]
    return GroupMetrics(
        group=group,
        n=len(counted),
        events=counted.sum(),
        values={name: found[name].value if name in found else None for name in ALL_METRICS},
        errors={name: standard_error([fold[name] for fold in folds]) for name in METRICS},
        intervals={name: (estimate.low, estimate.high) for name, estimate in found.items()},
        gaps=gaps,
        patients=patients_by_cell(sample),
        bands=risk_bands(sample),
        hourly=sample.hourly,
    )


def patients_by_cell(sample: Sample) -> Patients:
    by_repeat = [[repeat.patients(cell >= 0.5) for cell in repeat.cells()] for repeat in sample.repeats()]
    cells = (min(filter(None, counts), default=0) for counts in zip(*by_repeat, strict=True))
    return Patients(sample.patients(sample.outcome), sample.patients(~sample.outcome), *cells)


def standard_error(values: Sequence[float | None]) -> float | None:
    """Of the mean of those that are defined."""
    defined = [value for value in values if value is not None]
    if (count := len(defined)) < 2:
        return None
    return math.dist(defined, [fmean(defined)] * count) / math.sqrt(count * (count - 1))


def mean_of_defined(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
