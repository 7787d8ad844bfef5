"""A given score: the kind of model that trains nothing, since its output is a column of the data."""

from statistics import fmean
from typing import Literal

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.partition import Validation
from equiprog.data.settings import KFold, ScoreColumn
from equiprog.errors import InputError, setting
from equiprog.evaluation.results import GivenScore, Predictions
from equiprog.evaluation.selection import decide
from equiprog.evaluation.threshold_rule import DecisionRule

THRESHOLD_FOLDS = 5


class ScoreSettings(ScoreColumn):
    kind: Literal["score"] = "score"

    def evaluate(self, cohort: Cohort, label: str) -> tuple[Predictions, GivenScore]:
        """Of all the cohort's rows, which are all test rows."""
        scores, sign = cohort.scores[self.column], -1 if self.lower_is_riskier else 1
        rising, inverted = sign * scores, self.lower_is_riskier and not self.points
        if self.threshold is None:
            cuts, by_row, probability = _cross_fitted(cohort, rising)
        else:
            cuts, probability = [sign * self.threshold], 1 - self.threshold if inverted else self.threshold
            by_row = np.array(cuts)
        given = GivenScore(
            method=label,
            column=self.column,
            thresholds=[sign * cut for cut in cuts],
            cross_fitted=self.threshold is None,
            points=self.points,
            lower_is_riskier=self.lower_is_riskier,
            threshold_probability=None if self.points else probability,
        )
        rows, risk = np.arange(len(scores)), 1 - scores if inverted else rising
        return Predictions(rows, np.zeros(len(rows), np.int16), scores, risk, rising >= by_row), given


def _cross_fitted(cohort: Cohort, rising: Floats) -> tuple[list[float], Floats, float]:
    """Each fold's lowest flagged score, as the other folds choose it; the same by row; and the mean risk there.

    Isotonic calibration suits a score on any scale. That only places the threshold.
    """
    # Stratified by outcome alone, so that auditing one more attribute changes no flag.
    labelled, strata = np.ones_like(cohort.outcome), np.zeros_like(cohort.patient)
    folds = stratified_group_split(cohort.patient, cohort.outcome, labelled, [strata], KFold(folds=THRESHOLD_FOLDS), 0)
    cuts, risks = [], []
    for fold in range(THRESHOLD_FOLDS):
        rows = np.flatnonzero(folds != fold)
        others, scores = Validation(rows, cohort.outcome[rows], cohort.weight[rows]), rising[rows]
        if lacking := others.lacking(labelled):
            raise InputError(
                f"No threshold can be chosen, because validation has no {lacking}. Give {setting('threshold')}."
            )
        decision = decide(others, scores, DecisionRule(calibration="isotonic"))
        cuts.append(float(scores[decision(scores)[1]].min(initial=np.inf)))
        risks.append(decision.threshold)
    return cuts, np.array(cuts)[folds], fmean(risks)
