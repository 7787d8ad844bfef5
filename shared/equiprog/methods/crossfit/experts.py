"""Experts: a linear correction of one group's logits, where the features mean something else in that group."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group, Membership
from equiprog.data.inputs.table import TableInputs, sparse_matrix
from equiprog.data.partition import Validation
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.logistic import LogisticProblem
from equiprog.methods.base import Fold
from equiprog.methods.crossfit.inner_folds import InnerFolds

# How far a standardised column's effect in the target may be from its common effect, from near to far.
PRIOR_SDS = (0.05, 0.1, 0.2, 0.4)
# In log-likelihood on held-out inner folds. Where nothing differs, chance seldom gives as much.
CONVINCING_GAIN = 2.0
# The log Bayes factor at which a group that is no target is tried.
PROMISING_GAIN = 1.0
FURTHEST_DEVIATIONS = 5


def fit_experts(
    fold: Fold,
    inner: InnerFolds,
    logits: Floats,
    members: Mapping[Group, Mask],
    screened: Sequence[Group],
    targets: Sequence[Group] = (),
) -> list[tuple[Group, list[float]]]:
    """For the targets and then the `screened` groups, in turn. Each adds its held-out changes to `logits`."""
    seen, experts = inner.everyone, []
    weight = seen.relative_weight
    for group in dict.fromkeys([*targets, *screened]):
        rows = members[group]
        matrix = expert_columns(fold.inputs.table, seen.rows[rows], logits[rows])
        problem = LogisticProblem(matrix, logits[rows], seen.outcome[rows], weight[rows])
        if (group in targets or may_differ(problem)) and (expert := find_expert(problem, inner.fold[rows])):
            logits[rows] += expert.held_out
            experts.append((group, expert.coefficients.tolist()))
    return experts


def add_experts(
    logits: Floats, experts: Sequence[tuple[Group, list[float]]], table: TableInputs, groups: Membership
) -> None:
    for group, coefficients in experts:
        rows = np.flatnonzero(groups.members(group))
        logits[rows] += expert_columns(table, rows, logits[rows]) @ np.array(coefficients)


def large_groups(cohort: Cohort, seen: Validation, members: Mapping[Group, Mask]) -> list[Group]:
    """The smallest first, lest a wide group's expert be fitted to the failure of a narrow one inside it."""
    events = np.zeros_like(cohort.outcome)
    events[seen.rows] = seen.outcome
    groups = (group for group in members if group != EVERYONE)
    large = [group for group in groups if cohort.cases(events & cohort.members(group)) >= FEWEST_EVENTS]
    return sorted(large, key=lambda group: members[group].sum())


class Expert(NamedTuple):
    coefficients: Floats
    held_out: Floats  # its change to each row's logit, had it not seen that row's inner fold


def expert_columns(table: TableInputs, rows: Integers, logits: Floats) -> Any:
    """A constant, the common logit and the encoded columns, without the outliers that would sway a line."""
    numbers = table.numbers.take(rows, 0).clip(-FURTHEST_DEVIATIONS, FURTHEST_DEVIATIONS)
    numbers = np.column_stack([np.ones(len(rows)), logits, numbers])
    return sparse_matrix(numbers, table.codes.take(rows, 0), table.levels)


def prior_sds(problem: LogisticProblem, width: float) -> Floats:
    # The common logit stands for many columns at once, so its slope may move further.
    return np.append([1, 2 * width], np.full(problem.matrix.shape[1] - 2, width))


def may_differ(problem: LogisticProblem) -> bool:
    """A score test that spares most groups the fits of `find_expert`.

    It is the Bayes factor of an expert against none, from the gradient at none, as if the columns were uncorrelated.
    """
    risk, transposed = expit(problem.offset), problem.matrix.T
    gradient = transposed @ (problem.weight * (problem.outcome - risk))
    information = transposed.power(2) @ (problem.weight * risk * (1 - risk))
    variances = np.array([prior_sds(problem, width) for width in PRIOR_SDS]) ** 2
    evidence = gradient**2 / (information + 1 / variances) - np.log1p(information * variances)
    # The constant is left out, since the group's term has already fitted it.
    return bool(evidence[:, 1:].sum(axis=1).max() / 2 >= PROMISING_GAIN)


def find_expert(problem: LogisticProblem, inner_fold: Integers) -> Expert | None:
    """Loosen the prior for as long as held-out inner folds gain by it."""
    held_out = [inner_fold == fold for fold in np.unique(inner_fold)]
    splits = [(problem[~rows], problem.matrix[rows], rows) for rows in held_out]
    without_expert = least = problem.loss(problem.offset)
    for width in PRIOR_SDS:
        prior_sd = prior_sds(problem, width)
        changes, fits = np.zeros(len(inner_fold)), [seen.fit(prior_sd) for seen, _, _ in splits]
        for coefficients, (_, matrix, rows) in zip(fits, splits, strict=True):
            changes[rows] = matrix @ coefficients
        loss = problem.loss(problem.offset + changes)
        if loss >= least:
            break
        least, best = loss, (prior_sd, changes)
    return Expert(problem.fit(best[0]), best[1]) if without_expert - least >= CONVINCING_GAIN else None
