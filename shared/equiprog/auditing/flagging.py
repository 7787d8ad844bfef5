"""Which rows an audited score flags."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats
from equiprog.auditing.settings import AuditSettings
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.partition import Validation
from equiprog.data.settings import KFold
from equiprog.errors import InputError
from equiprog.evaluation.results import Predictions
from equiprog.evaluation.selection import decide
from equiprog.evaluation.threshold_rule import ThresholdRule

PARTS = 5


class Flagging(NamedTuple):
    predictions: Predictions
    thresholds: list[float]  # on the score's own scale: the one given, or each part's
    threshold_probability: float | None  # the risk that they stand for, unless the score is points


def flag(cohort: Cohort, scores: Floats, threshold: float | None, settings: AuditSettings) -> Flagging:
    sign, rows = -1 if settings.lower_is_riskier else 1, np.arange(len(scores))
    rising = sign * scores
    risk = 1 - scores if settings.lower_is_riskier and not settings.points else rising
    if threshold is not None:
        cuts, threshold_probability = [sign * threshold], 1 - threshold if settings.lower_is_riskier else threshold
        flagged = rising >= cuts[0]
    else:
        known = np.ones_like(cohort.outcome)
        # Dealt by outcome alone, so that auditing one more attribute changes no flag.
        part = stratified_group_split(
            cohort.patient, cohort.outcome, known, [np.zeros_like(rows)], KFold(folds=PARTS), seed=0
        )
        others = (
            Validation(own := rows[part != left], cohort.outcome[own], cohort.weight[own]) for left in range(PARTS)
        )
        cuts, risks = map(list, zip(*(_choose(own, rising[own.rows]) for own in others), strict=True))
        flagged, threshold_probability = rising >= np.array(cuts)[part], fmean(risks)
    predictions = Predictions(rows, np.zeros(len(rows), np.int16), scores, risk, flagged)
    return Flagging(predictions, [sign * cut for cut in cuts], None if settings.points else threshold_probability)


def _choose(others: Validation, rising: Floats) -> tuple[float, float]:
    """The lowest score that a study's rule would flag, and the risk of that threshold.

    The rule calibrates, so that it suits a score on any scale. That only places the threshold.
    """
    if others.outcome.all() or not others.outcome.any():
        kind = "non-events" if others.outcome.any() else "events"
        raise InputError(f"No threshold can be chosen, because validation has no {kind}. Give `--threshold`.")
    decision = decide(others, rising, ThresholdRule())
    return float(rising[decision(rising)[1]].min(initial=np.inf)), decision.threshold
