"""From the cross-fitted models' scores to one risk and one flag. All of it is fitted on out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from equiprog.arrays import Floats, Mask
from equiprog.data.groups import EVERYONE, Group, Membership
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Validation
from equiprog.evaluation.fitted import FittedFold, Prediction, flag_by_group
from equiprog.evaluation.logistic import LogisticProblem
from equiprog.evaluation.selection import TOLERANCE, choose_threshold
from equiprog.methods.base import Fold, Request
from equiprog.methods.crossfit.experts import add_experts, fit_experts, large_groups
from equiprog.methods.crossfit.inner_folds import INNER_FOLDS, InnerFolds
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.models.base import Predictor
from equiprog.models.trained import TrainedModel

# Prior standard deviations, in logits: of the intercept, of a kind's weight about an equal share, of a group's term.
INTERCEPT_SD, WEIGHT_SD, GROUP_SD = 5.0, 0.25, 0.25
LEAST_SCORE = 1e-6

# The prior standard deviation of a group's true sensitivity about the cohort's.
PRIOR_SD = 0.1


@dataclass(frozen=True)
class Ensemble(FittedFold):
    predictors: Sequence[Predictor]  # by inner fold, and within it by kind
    mixture: Mixture

    def predict(self, inputs: ModelInputs, groups: Membership) -> Prediction:
        """The inner folds' risks are averaged, since a mean of logits would shrink the mean risk."""
        mixture, kinds = self.mixture, len(self.mixture.weights)
        shift = sum(term * groups.members(group) for group, term in mixture.shifts)
        risks = np.zeros(len(groups))
        for first in range(0, len(self.predictors), kinds):
            weighted = zip(mixture.weights, self.predictors[first : first + kinds], strict=True)
            logits = np.asarray(shift + sum(weight * _logits(model.scores(inputs)) for weight, model in weighted))
            add_experts(logits, mixture.experts, inputs.table, groups)
            risks += expit(logits) / (len(self.predictors) // kinds)
        # Calibration is part of the model, so its score is its risk.
        return Prediction(risks, risks, flag_by_group(risks, mixture.threshold, mixture.lowered, groups))


def fit_ensemble(fold: Fold, inner: InnerFolds, models: Sequence[TrainedModel], request: Request) -> Ensemble:
    """No term, expert or threshold is by an attribute that the study is blind to, or names a rare group."""
    cohort, seen, kinds = fold.cohort, inner.everyone, len(models) // INNER_FOLDS

    def may_name(group: Group) -> bool:
        return cohort.may_read(group) and not cohort.is_rare(group, fold.training.rows)

    targets = list(filter(may_name, request.targets))
    singles = [group for name in cohort.manifest.attributes for group in cohort.groups_of([name])]
    members = {group: cohort.members(group)[seen.rows] for group in filter(may_name, [EVERYONE, *singles, *targets])}
    by_kind = np.empty((len(seen.rows), kinds))
    for position, model in enumerate(models):
        by_kind[inner.fold == position // kinds, position % kinds] = _logits(model.arrays["held_out"])
    columns: Any = [sparse.csr_matrix(by_kind), sparse.csr_matrix(np.column_stack(list(members.values())))]
    matrix = sparse.hstack(columns, "csr", np.float64)
    common = LogisticProblem(matrix, by_kind.mean(axis=1), seen.outcome, seen.relative_weight)
    terms = common.fit(np.repeat([WEIGHT_SD, INTERCEPT_SD, GROUP_SD], [kinds, 1, len(members) - 1]))
    logits = common.offset + common.matrix @ terms
    experts = fit_experts(fold, inner, logits, members, large_groups(cohort, seen, members), targets)
    risks = expit(logits)
    threshold = choose_threshold(seen, risks, request.rule)
    lower = {group: equalising_threshold(seen, risks, members[group], threshold) for group in targets}
    mixture = Mixture(
        weights=(terms[:kinds] + 1 / kinds).tolist(),
        shifts=list(zip(members, terms[kinds:].tolist(), strict=True)),
        experts=experts,
        threshold=threshold,
        lowered=[(target, value) for target, value in lower.items() if value < threshold],
    )
    return Ensemble([model.predictor for model in models], mixture)


def _logits(scores: Floats) -> Floats:
    return np.asarray(logit(scores.clip(LEAST_SCORE, 1 - LEAST_SCORE)))


def equalising_threshold(validation: Validation, risks: Floats, target: Mask, common: float) -> float:
    """It closes the share of the gap in sensitivity that is unlikely to be chance, and is never above `common`."""
    events, weight = validation.outcome, validation.weight
    in_target = np.flatnonzero(events & target)
    if not in_target.size:
        return common
    flagged = risks >= common - TOLERANCE
    everyones, sensitivity = (np.average(flagged[rows], weights=weight[rows]) for rows in (events, in_target))
    credible = PRIOR_SD**2 / (PRIOR_SD**2 + everyones * (1 - everyones) / len(in_target))
    aim = sensitivity + credible * (everyones - sensitivity)
    if aim <= sensitivity:
        return common
    in_target = in_target[np.argsort(-risks[in_target], kind="stable")]
    reached = weight[in_target].cumsum() / weight[in_target].sum()
    return min(common, float(risks[in_target[np.searchsorted(reached, aim - TOLERANCE)]]))
