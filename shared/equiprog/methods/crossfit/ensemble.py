"""From members' scores to one risk and one flag. All of it is fitted on out-of-part predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from equiprog.arrays import Floats, Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.evaluation.calibration import Calibrator
from equiprog.evaluation.logistic import LogisticProblem
from equiprog.evaluation.selection import TOLERANCE, Decision
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.methods.crossfit.experts import expert_columns, find_expert
from equiprog.methods.crossfit.members import InnerFolds, Member
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.methods.crossfit.thresholds import equalising_threshold
from equiprog.models.base import Predictor

# Prior deviations, in logits: of the common intercept, of a kind's weight about an equal share, of a group's term.
INTERCEPT_SPREAD, WEIGHT_SPREAD, GROUP_SPREAD = 5.0, 0.25, 0.25
SUREST = 1e-6
UNCHANGED = Calibrator(np.array([0.0, 1.0]), np.array([0.0, 1.0]))

Membership = Callable[[Group], Mask]


@dataclass(frozen=True)
class Ensemble:
    predictors: Sequence[Sequence[Predictor]]  # part × kind
    mixture: Mixture

    def __call__(self, inputs: ModelInputs, members: Membership) -> tuple[Floats, Mask]:
        """Risks and flags. The parts' risks are averaged, since a mean of logits would shrink the mean risk."""
        mixture, count = self.mixture, len(members(EVERYONE))
        shift = sum(term * members(group) for group, term in mixture.shifts)
        risks, thresholds = np.zeros(count), np.full(count, mixture.threshold)
        for kinds in self.predictors:
            own = zip(mixture.weights, kinds, strict=True)
            logits = np.asarray(shift + sum(weight * _logits(kind.scores(inputs)) for weight, kind in own))
            for target, coefficients in mixture.experts:
                rows = np.flatnonzero(members(target))
                logits[rows] += expert_columns(inputs.table, rows, logits[rows]) @ np.array(coefficients)
            risks += expit(logits) / len(self.predictors)
        for target, lower in mixture.lowered:
            np.minimum(thresholds, lower, out=thresholds, where=members(target))
        return risks, risks >= thresholds - TOLERANCE


def fit_ensemble(
    cohort: Cohort,
    inputs: ModelInputs,
    parts: InnerFolds,
    members: Sequence[Sequence[Member]],
    targets: Sequence[Group],
    rule: ThresholdRule,
    equal_recall: bool,
) -> Ensemble:
    """`members` is part × kind. No term, expert or threshold is by an attribute that the study is blind to."""
    seen, targets = parts.everyone, [target for target in targets if cohort.may_read(target)]
    singles = [group for name in cohort.manifest.attributes for group in cohort.groups_of([name])]
    groups = {
        group: cohort.members(group)[seen.rows] for group in filter(cohort.may_read, [EVERYONE, *singles, *targets])
    }
    by_kind = np.empty((len(seen.rows), len(members[0])))
    for part, kinds in enumerate(members):
        by_kind[parts.part == part] = np.column_stack([_logits(member.held_out) for member in kinds])
    # Censoring weights say how much a row counts, and add nothing to the evidence.
    weight, kind_count = seen.weight / seen.weight.mean(), by_kind.shape[1]
    columns: Any = [sparse.csr_matrix(by_kind), sparse.csr_matrix(np.column_stack(list(groups.values())))]
    common = LogisticProblem(sparse.hstack(columns, "csr", np.float64), by_kind.mean(axis=1), seen.outcome, weight)
    experts = []
    with threadpool_limits(1):
        terms = common.fit(np.repeat([WEIGHT_SPREAD, INTERCEPT_SPREAD, GROUP_SPREAD], [kind_count, 1, len(groups) - 1]))
        logits = common.offset + common.matrix @ terms
        for target in targets:
            own = groups[target]
            matrix = expert_columns(inputs.table, seen.rows[own], logits[own])
            if expert := find_expert(
                LogisticProblem(matrix, logits[own], seen.outcome[own], weight[own]), parts.part[own]
            ):
                logits[own] += expert.held_out
                experts.append((target, expert.coefficients.tolist()))
    risks = expit(logits)
    threshold = Decision(UNCHANGED, 0).with_threshold_for(seen, risks, rule).threshold
    lower = {own: equalising_threshold(seen, risks, groups[own], threshold) for own in targets if equal_recall}
    mixture = Mixture(
        weights=(terms[:kind_count] + 1 / kind_count).tolist(),
        shifts=list(zip(groups, terms[kind_count:].tolist(), strict=True)),
        experts=experts,
        threshold=threshold,
        lowered=[(target, own) for target, own in lower.items() if own < threshold],
    )
    return Ensemble([[member.predictor for member in kinds] for kinds in members], mixture)


def _logits(scores: Floats) -> Floats:
    return np.asarray(logit(scores.clip(SUREST, 1 - SUREST)))
