"""The given score as every repair starts from it, and the threshold that a repair keeps."""

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Validation
from equiprog.data.settings import ScoreColumn
from equiprog.evaluation.deployment import ROUNDING, matching_threshold
from equiprog.evaluation.selection import TOLERANCE, choose_threshold
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.models.formula import Formula, short
from equiprog.models.given_score import choose_cut

# A chosen threshold is rounded for as long as no more rows change their flag than this, or than `ROUNDING` allows.
ROWS_MOVED = 2
# A value that this many rows share is a step of the scale, and no one patient's score.
ROWS_ON_STEP = 11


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
    cut = round_cut(score, seen, values[seen.rows], rule) if score.threshold is None else score.threshold
    return with_cut(formula if score.points else formula.model_copy(update={"line": None}), cut)


def round_cut(score: ScoreColumn, seen: Validation, scores: Floats, rule: ThresholdRule) -> float:
    """A round number near the threshold that the rule picks. That is a patient's score, which a model must not hold."""
    exact, rising = score.sign * choose_cut(score, seen, scores, rule)[0], score.sign * scores
    flagged = np.count_nonzero(rising >= exact)
    allowed = max(ROWS_MOVED, ROUNDING * min(flagged, len(rising) - flagged))
    midway = (exact + rising.max(initial=min(exact, rising.min()) - 1e-3, where=rising < exact)) / 2
    for cut in (float(f"{near:.{digits}g}") for digits in range(2, 17) for near in (exact, midway)):
        on_it, moved = np.count_nonzero(rising == cut), abs(np.count_nonzero(rising >= cut) - flagged)
        if moved <= allowed and not 0 < on_it < ROWS_ON_STEP:
            return score.sign * cut
    return score.sign * float(midway)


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
    threshold = choose_threshold(seen, risks, rule)
    # Some rules pick a patient's risk, from which a formula would give back their score.
    return matching_threshold(risks, risks >= threshold - TOLERANCE, seen.weight) if threshold in risks else threshold
