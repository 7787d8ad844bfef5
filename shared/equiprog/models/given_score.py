"""A given score: the kind of model that trains nothing, since its output is a column of the data."""

from dataclasses import replace
from statistics import fmean
from typing import Literal

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.partition import Validation
from equiprog.data.settings import KFold, ScoreColumn
from equiprog.errors import InputError, NotApplicable, setting
from equiprog.evaluation.results import Evaluation, GivenScore, Predictions
from equiprog.evaluation.selection import decide
from equiprog.evaluation.threshold_rule import DecisionRule, ThresholdRule
from equiprog.models.base import Predictor
from equiprog.models.formula import Formula
from equiprog.models.kind import ModelKind

THRESHOLD_FOLDS = 5
CANNOT_RETRAIN = "it trains the model again, and the study has only the model's score"


class ScoreSettings(ModelKind, ScoreColumn):
    kind: Literal["score"] = "score"

    @staticmethod
    def predictor() -> type[Predictor]:
        raise NotApplicable(CANNOT_RETRAIN)

    @property
    def description(self) -> str:
        scale = "in points" if self.points else "a probability"
        direction = "lower" if self.lower_is_riskier else "higher"
        return f"An existing model's score, the column “{self.column}”. It is {scale}, and {direction} is riskier."

    @property
    def cost_per_row(self) -> int:
        return 0

    def check(self, cohort: Cohort) -> None:
        """It reads no feature, so any cohort will do."""

    def evaluate(self, cohort: Cohort, label: str, rule: ThresholdRule) -> tuple[Predictions, GivenScore]:
        """Of each fold's test rows. `rule` places the threshold, unless the score has its own."""
        if not self.points and self.column in cohort.manifest.flag_columns:
            as_points = self.model_copy(update={"points": True, "threshold": float(not self.lower_is_riskier)})
            predictions, given = as_points.evaluate(cohort, label, rule)
            risk = self.rising(self.threshold or 0.0)
            return predictions, given.model_copy(update={"flags": True, "flagged_from": risk if 0 < risk < 1 else None})
        scores = cohort.scores[self.column]
        tested = [cohort.partition(fold).test for fold in range(cohort.manifest.folds)]
        rows, fold = np.concatenate(tested), np.arange(len(tested), dtype=np.int16).repeat(list(map(len, tested)))
        if self.threshold is None:
            cuts, by_row, probability = _cross_fitted(self, cohort, tested, rule)
        else:
            cuts, probability = [self.threshold], round(self.rising(self.threshold), 12)
            by_row = np.array(cuts)
        given = GivenScore(
            method=label,
            column=self.column,
            thresholds=cuts,
            cross_fitted=self.threshold is None,
            points=self.points,
            lower_is_riskier=self.lower_is_riskier,
            threshold_probability=None if self.points else probability,
        )
        scores = scores[rows]
        return Predictions(rows, fold, scores, self.rising(scores), self.reaches(scores, by_row)), given


def _cross_fitted(
    score: ScoreColumn, cohort: Cohort, tested: list[Integers], rule: ThresholdRule
) -> tuple[list[float], Floats, float]:
    """Each fold's threshold, as the other rows choose it; the same by test row; and the mean risk there."""
    rows, labelled, scores = np.concatenate(tested), np.ones_like(cohort.outcome), cohort.scores[score.column]
    if len(tested[0]) == len(scores):
        # An audit has no folds. These are stratified by outcome alone, so that one more attribute changes no flag.
        strata, protocol = [np.zeros_like(cohort.patient)], KFold(folds=THRESHOLD_FOLDS)
        folds = stratified_group_split(cohort.patient, cohort.outcome, labelled, strata, protocol, 0)
        tested = [np.flatnonzero(folds == fold) for fold in range(THRESHOLD_FOLDS)]
    cuts, risks, by_row = [], [], np.empty(len(scores))
    for test in tested:
        seen = np.delete(np.arange(len(scores)), test)
        others = Validation(seen, cohort.outcome[seen], cohort.weight[seen])
        if lacking := others.lacking(labelled):
            raise InputError(
                f"No threshold can be chosen, because validation has no {lacking}. Give {setting('threshold')}."
            )
        cut, risk = choose_cut(score, others, scores[seen], rule)
        cuts.append(cut)
        risks.append(risk)
        by_row[test] = cut
    return cuts, by_row[rows], fmean(risks)


def choose_cut(score: ScoreColumn, seen: Validation, scores: Floats, rule: ThresholdRule) -> tuple[float, float]:
    """The least risky score that the rule flags among these rows, and the risk that it flags from.

    Isotonic calibration suits a score on any scale. That only places the threshold.
    """
    rising = score.sign * scores
    decision = decide(seen, rising, DecisionRule(**dict(rule) | {"calibration": "isotonic"}))
    return score.sign * float(rising[decision(rising)[1]].min(initial=rising.max() + 1)), decision.threshold


def as_baseline(cohort: Cohort, original: Evaluation, predictions: Predictions) -> tuple[Predictions, float | None]:
    """The original as methods are compared with it, and the risk that weighs false alarms.

    A given score is turned so that it rises with the risk. Points state no risk, so they are given those of a line
    through all rows. That line saw the test rows, which can only count against a repair.
    """
    score, given = cohort.manifest.score, original.given
    if not (score and given):
        return predictions, original.threshold_probability
    scores, turned = predictions.score, replace(predictions, score=predictions.risk)
    if not score.points:
        return turned, original.threshold_probability
    everyone = Validation(np.arange(len(cohort.outcome)), cohort.outcome, cohort.weight)
    line = Formula.recalibrating(score, everyone, cohort.scores[score.column])
    return replace(turned, risk=line.risks(scores)), line.risk_at(fmean(given.thresholds), scores)
