"""The columns that look like an existing model's score."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats
from equiprog.auc import auc_from_counts
from equiprog.data.cells.columns import Rows, as_floats, percents_as_fractions
from equiprog.data.cells.kinds import name_words
from equiprog.drafting.outcome import OutcomeProposal

# Of a column that holds probabilities.
SCORE_NAME = re.compile(r"risk|score|prob|\bpred|prognos|likelihood|\bsurv(?!e)|\bp ?(death|mort|event)|\by ?hat\b")
# Points need a plainer name. A SOFA or a pain score is more often a model's input than its output.
POINTS_NAME = re.compile(r"^(score|points)$|\brisk\b(?! ?factor)|\bpredict(ed|ion)|\b(vendor|model) ?score")
SURVIVAL_NAME = re.compile(r"surv")
FEWEST_PROBABILITIES, FEWEST_POINTS = 10, 5  # distinct values
# A score's AUC is at least this far from chance. If it is nearly perfect, it more likely leaks the outcome.
LEAST_GAIN, MOST_GAIN = 0.05, 0.49


class ScoreProposal(NamedTuple):
    column: str
    points: bool
    lower_is_riskier: bool
    has_gaps: bool


def propose_scores(rows: Rows, numbers: Iterable[str], outcome: OutcomeProposal | None) -> list[ScoreProposal]:
    """The likeliest first: probabilities before points, and then as the table has them."""
    found = []
    for column in numbers:
        if not (SCORE_NAME.search(name := name_words(column)) or POINTS_NAME.search(name)):
            continue
        values = as_floats(percents_as_fractions(rows.table.get_column(column))).to_numpy()
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < FEWEST_POINTS or np.isnan(values).mean() > 0.5:
            continue
        points = bool(distinct[0] < 0 or distinct[-1] > 1)
        if not (POINTS_NAME.search(name) if points else len(distinct) >= FEWEST_PROBABILITIES):
            continue
        auc = _auc(values, outcome) if outcome and outcome.positive else None
        if auc is None or LEAST_GAIN <= abs(auc - 0.5) <= MOST_GAIN:
            lower = bool(SURVIVAL_NAME.search(name)) if auc is None else auc < 0.5
            found.append(ScoreProposal(column, points, lower, bool(np.isnan(values).any())))
    return sorted(found, key=lambda score: score.points)


def _auc(values: Floats, outcome: OutcomeProposal) -> float | None:
    known = outcome.recorded & ~np.isnan(values)
    rank, event = np.unique(values[known], return_inverse=True)[1], outcome.event[known]
    return auc_from_counts(np.bincount(rank, event), np.bincount(rank, ~event))
