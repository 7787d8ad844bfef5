"""The given score as every repair starts from it, and the threshold that a repair keeps."""

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Validation
from equiprog.data.settings import ScoreColumn
from equiprog.evaluation.calibration import IDENTITY
from equiprog.evaluation.selection import Decision
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.models.formula import Formula, short
from equiprog.models.given_score import choose_cut


def score_of(cohort: Cohort) -> tuple[ScoreColumn, Floats]:
    """The score's settings, and every row's value."""
    assert cohort.manifest.score
    return cohort.manifest.score, cohort.scores[cohort.manifest.score.column]


def recalibrated(cohort: Cohort, seen: Validation) -> Formula:
    score, values = score_of(cohort)
    return Formula.recalibrating(score, seen, values[seen.rows])


def untouched(cohort: Cohort, seen: Validation, rule: ThresholdRule) -> Formula:
    """The score at the threshold in use, or at the one that these rows choose. Points need a line to give risks."""
    (score, values), formula = score_of(cohort), recalibrated(cohort, seen)
    cut = choose_cut(score, seen, values[seen.rows], rule)[0] if score.threshold is None else score.threshold
    return with_cut(formula if score.points else formula.model_copy(update={"line": None}), cut)


def with_cut(formula: Formula, cut: float) -> Formula:
    return formula.model_copy(update={"cut": cut, "threshold": short(formula.risks(np.array([cut]))[0])})


def stated_risk(cohort: Cohort, seen: Validation, rule: ThresholdRule) -> float | None:
    """The risk that the threshold in use stands for, if the study gives one."""
    score, values = score_of(cohort)
    if score.threshold is None:
        return rule.risk
    if score.points:
        return recalibrated(cohort, seen).risk_at(score.threshold, values[seen.rows])
    return round(score.rising(score.threshold), 12)


def chosen_risk(seen: Validation, risks: Floats, rule: ThresholdRule) -> float:
    """The threshold that the rule picks from these rows' risks."""
    return Decision(IDENTITY, 0).with_threshold_for(seen, risks, rule).threshold
