"""From the recalibrated score and the trees to one risk. All of it is fitted on out-of-fold corrections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from equiprog.arrays import Floats
from equiprog.data.groups import EVERYONE, Membership
from equiprog.data.inputs.scored import ScoredInputs
from equiprog.data.partition import Validation
from equiprog.evaluation.calibration import expit, logit
from equiprog.evaluation.fitted import FittedFold, Prediction
from equiprog.evaluation.logistic import LogisticProblem
from equiprog.evaluation.selection import TOLERANCE
from equiprog.methods.base import Fold, Request
from equiprog.methods.crossfit.experts import add_experts, fit_experts, large_groups
from equiprog.methods.crossfit.inner_folds import inner_folds
from equiprog.methods.repairs.boosting import Boosting
from equiprog.methods.repairs.original import chosen_risk, stated_risk
from equiprog.methods.repairs.start import start_of
from equiprog.methods.repairs.terms import fit_terms, offered_groups
from equiprog.methods.repairs.trees import with_logits
from equiprog.models.base import Predictor
from equiprog.models.formula import added_by
from equiprog.models.trained import TrainedModel

# The prior standard deviation of a correction's weight about 1.
WEIGHT_SD = 0.5


@dataclass(frozen=True)
class BoostedScore(FittedFold):
    predictors: Sequence[Predictor]  # by inner fold
    boosting: Boosting

    def predict(self, inputs: ScoredInputs, groups: Membership) -> Prediction:
        boosting, table = self.boosting, inputs.features.table
        logits = boosting.formula.logits(inputs.score)
        read = with_logits(table, logits)
        add_experts(logits, [(EVERYONE, boosting.linear)], table, groups)
        logits += boosting.weight * np.mean([logit(trees.scores(read)) for trees in self.predictors], axis=0)
        logits += added_by(boosting.terms, logits, groups)
        add_experts(logits, boosting.experts, table, groups)
        risks = expit(logits)
        return Prediction(risks, risks, risks >= boosting.formula.threshold - TOLERANCE)


def fit_boosted(fold: Fold, models: Sequence[TrainedModel], request: Request) -> BoostedScore:
    cohort, inner = fold.cohort, inner_folds(fold)
    seen, start = inner.everyone, start_of(fold)
    correction = -start.offset
    for part, model in enumerate(models):
        correction[inner.fold == part] += logit(model.arrays["held_out"])
    corrections = np.column_stack([start.offset - start.logits, correction])
    weights = _weights(corrections, start.logits, seen)
    linear, weight = weights
    logits = start.logits + corrections @ weights
    groups, membership = offered_groups(cohort, seen, request.targets), cohort.membership.take(seen.rows)
    terms = fit_terms(cohort, seen, groups, logits, logits)
    logits += added_by(terms, logits, membership)
    named = [group for group in groups if len(group.identity) == 1 or group in request.targets]
    members = {group: membership.members(group) for group in named}
    experts = fit_experts(fold, inner, logits, members, large_groups(cohort, seen, members))
    threshold = stated_risk(cohort, seen, request.rule)
    if threshold is None:
        threshold = chosen_risk(seen, expit(logits), request.rule)
    coefficients = (linear * start.coefficients).tolist()
    boosting = Boosting(formula=start.formula, linear=coefficients, weight=weight, terms=terms, experts=experts)
    return BoostedScore([model.predictor for model in models], boosting.at(threshold))


def _weights(corrections: Floats, logits: Floats, seen: Validation) -> Floats:
    """How much of each held-out correction the outcomes bear out. It is little where a correction is only noise."""
    corrected = logits + corrections.sum(axis=1)
    problem = LogisticProblem(sparse.csr_matrix(corrections), corrected, seen.outcome, seen.relative_weight)
    return (1 + problem.fit(np.full(corrections.shape[1], WEIGHT_SD))).clip(0)
