"""A target's expert: a linear change to the common logit, kept only where held-out parts bear it out."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from equiprog.arrays import Floats, Integers
from equiprog.data.inputs.table import TableInputs
from equiprog.evaluation.logistic import LogisticProblem

# How far a standardised column's effect in the target may be from its common effect, from near to far.
SPREADS = (0.05, 0.1, 0.2, 0.4)
# In log-likelihood on held-out parts. Where nothing differs, chance seldom gives as much.
CONVINCING_GAIN = 2.0
FURTHEST_DEVIATIONS = 5


class Expert(NamedTuple):
    coefficients: Floats
    held_out: Floats  # its change to each row's logit, had it not seen that row's part


def expert_columns(table: TableInputs, rows: Integers, logits: Floats) -> Any:
    """A constant, the common logit and the encoded columns, without the outliers that would sway a line."""
    numbers = table.numbers[rows].clip(-FURTHEST_DEVIATIONS, FURTHEST_DEVIATIONS)
    encoded = TableInputs(numbers, table.codes[rows], table.levels).sparse(np.arange(len(rows)))
    return sparse.hstack([sparse.csr_matrix(np.column_stack([np.ones(len(rows)), logits])), encoded], "csr", np.float64)


def find_expert(evidence: LogisticProblem, part: Integers) -> Expert | None:
    """Loosen the prior for as long as held-out parts gain by it."""
    splits = [(evidence[part != own], evidence.matrix[part == own], part == own) for own in np.unique(part)]
    common = least = evidence.loss(evidence.offset)
    for width in SPREADS:
        # The common logit stands for many columns at once, so its slope may move further.
        prior_sd = np.append([1, 2 * width], np.full(evidence.matrix.shape[1] - 2, width))
        changes, fits = np.zeros(len(part)), [seen.fit(prior_sd) for seen, _, _ in splits]
        for coefficients, (_, matrix, rows) in zip(fits, splits, strict=True):
            changes[rows] = matrix @ coefficients
        if (loss := evidence.loss(evidence.offset + changes)) >= least:
            break
        least, best = loss, (prior_sd, changes)
    return Expert(evidence.fit(best[0]), best[1]) if common - least >= CONVINCING_GAIN else None
