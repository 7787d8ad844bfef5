"""Where the trees of `boost` start from: the recalibrated score, plus a ridge regression on the features."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats
from equiprog.evaluation.logistic import LogisticProblem
from equiprog.methods.base import Fold
from equiprog.methods.crossfit.experts import expert_columns, prior_sds
from equiprog.methods.crossfit.inner_folds import INNER_FOLDS, inner_folds
from equiprog.methods.repairs.original import recalibrated, score_of
from equiprog.models.formula import Formula

# The prior standard deviation of a standardised column's effect.
EFFECT_SD = 0.1
# The regression makes this much of its correction, and leaves the trees the rest, so that their errors partly cancel.
LINEAR_SHARE = 0.5


@dataclass(frozen=True)
class Start:
    formula: Formula
    coefficients: Floats  # of `expert_columns`
    # By row outside the test fold: the formula's logit, and the same after a regression that did not see the row.
    logits: Floats
    offset: Floats


def start_of(fold: Fold) -> Start:
    start: Start = fold.cached("start of boosting", lambda: _fitted(fold))
    return start


def _fitted(fold: Fold) -> Start:
    inner = inner_folds(fold)
    seen, formula = inner.everyone, recalibrated(fold.cohort, inner.everyone)
    logits = formula.logits(score_of(fold.cohort)[1][seen.rows])
    matrix = expert_columns(fold.inputs.table, seen.rows, logits)
    problem = LogisticProblem(matrix, logits, seen.outcome, seen.relative_weight)
    fits = [problem[inner.fold != part].fit(prior_sds(problem, EFFECT_SD)) for part in range(INNER_FOLDS)]
    held_out = np.choose(inner.fold, [matrix @ coefficients for coefficients in fits])
    return Start(formula, LINEAR_SHARE * np.mean(fits, axis=0), logits, logits + LINEAR_SHARE * held_out)
