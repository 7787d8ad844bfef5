"""A target's expert: a linear change to the common logit, kept only where held-out inner folds bear it out."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from equiprog.arrays import Floats, Integers
from equiprog.data.inputs.table import TableInputs
from equiprog.evaluation.logistic import LogisticProblem

# How far a standardised column's effect in the target may be from its common effect, from near to far.
PRIOR_SDS = (0.05, 0.1, 0.2, 0.4)
# In log-likelihood on held-out inner folds. Where nothing differs, chance seldom gives as much.
CONVINCING_GAIN = 2.0
FURTHEST_DEVIATIONS = 5


class Expert(NamedTuple):
    coefficients: Floats
    held_out: Floats  # its change to each row's logit, had it not seen that row's inner fold


def expert_columns(table: TableInputs, rows: Integers, logits: Floats) -> Any:
    """A constant, the common logit and the encoded columns, without the outliers that would sway a line."""
    numbers = table.numbers[rows].clip(-FURTHEST_DEVIATIONS, FURTHEST_DEVIATIONS)
    encoded = TableInputs(numbers, table.codes[rows], table.levels).sparse(np.arange(len(rows)))
    return sparse.hstack([sparse.csr_matrix(np.column_stack([np.ones(len(rows)), logits])), encoded], "csr", np.float64)


def find_expert(problem: LogisticProblem, inner_fold: Integers) -> Expert | None:
    """Loosen the prior for as long as held-out inner folds gain by it."""
    held_out = [inner_fold == fold for fold in np.unique(inner_fold)]
    splits = [(problem[~rows], problem.matrix[rows], rows) for rows in held_out]
    common = least = problem.loss(problem.offset)
    for width in PRIOR_SDS:
        # The common logit stands for many columns at once, so its slope may move further.
        prior_sd = np.append([1, 2 * width], np.full(problem.matrix.shape[1] - 2, width))
        changes, fits = np.zeros(len(inner_fold)), [seen.fit(prior_sd) for seen, _, _ in splits]
        for coefficients, (_, matrix, rows) in zip(fits, splits, strict=True):
            changes[rows] = matrix @ coefficients
        loss = problem.loss(problem.offset + changes)
        if loss >= least:
            break
        least, best = loss, (prior_sd, changes)
    return Expert(problem.fit(best[0]), best[1]) if common - least >= CONVINCING_GAIN else None
