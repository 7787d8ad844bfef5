"""The search of a model's test predictions, and the figures of the groups that it finds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.searched import SearchedColumns
from equiprog.data.groups import EVERYONE
from equiprog.evaluation.calibration import LOWEST_RISK, logit
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import Evaluation, Predictions, score_rows
from equiprog.evaluation.search.conditions import searched_columns
from equiprog.evaluation.search.residuals import LEVEL, ScoredRows, SplineCalibration
from equiprog.evaluation.search.results import SearchedGroup, SearchResult
from equiprog.evaluation.search.rules import FoundRule, can_search, search_rules
from equiprog.streams import random_stream

MOST_ROWS = 2_000_000  # of a larger cohort, a sample of the patients is searched


def search_predictions(
    cohort: Cohort,
    evaluation: Evaluation,
    predictions: Predictions,
    names: SearchedColumns,
    seed: int,
    min_cell: int,
) -> SearchResult:
    """For a score in points, the figures are of the risks that the points stand for in the whole cohort."""
    method, threshold_probability = evaluation.method, evaluation.threshold_probability
    probabilities = threshold_probability is not None
    logits = _logits(predictions.risk, float(cohort.outcome.mean())) if probabilities else _ranks(predictions.risk)
    tested = _sampled(cohort, np.flatnonzero(repeats := np.bincount(predictions.row)), seed)
    # A holdout's repeats test the same rows.
    mean_logits = np.bincount(predictions.row, logits)[tested] / repeats[tested]
    patient = (np.cumsum(np.bincount(cohort.patient[tested]) > 0) - 1)[cohort.patient[tested]]
    rows = ScoredRows(cohort.outcome[tested], cohort.weight[tested], patient, mean_logits)
    groups = cohort.membership if len(tested) == len(cohort.row) else cohort.membership.take(tested)
    columns = list(searched_columns(groups, patient, names.attributes, names.features, min_cell))
    if not (columns and can_search(rows)):
        return SearchResult(method=method)
    rules = search_rules(rows, columns, seed, probabilities)
    if rules and not probabilities:
        order, risks = np.argsort(rows.logit), SplineCalibration(rows).risks(rows.outcome)
        predictions = replace(predictions, risk=np.interp(logits, rows.logit[order], risks[order]))
    found = _measured(cohort, predictions, rules, threshold_probability or 0.5)
    return SearchResult(method=method, columns=len(columns), groups=found)


def _logits(risks: Floats, rate: float) -> Floats:
    return logit(risks.clip(min(LOWEST_RISK, rate / 100), 1 - min(LOWEST_RISK, (1 - rate) / 100)))


def _ranks(points: Floats) -> Floats:
    """As normal scores."""
    from scipy.special import ndtri  # slow to import

    _, level, counts = np.unique(points, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((counts.cumsum() - counts / 2) / len(points))[level])


def _sampled(cohort: Cohort, rows: Integers, seed: int) -> Integers:
    if len(rows) <= MOST_ROWS:
        return rows
    draws = random_stream(seed, "searched patients").random(int(cohort.patient.max()) + 1)
    return np.asarray(rows[draws[cohort.patient[rows]] < MOST_ROWS / len(rows)])


def _measured(
    cohort: Cohort, predictions: Predictions, rules: Sequence[FoundRule], threshold_probability: float
) -> list[SearchedGroup]:
    """With the figures of the risks as they are, and only where those show the fault too."""
    if not rules:
        return []
    whole, found = predictions.sample(cohort, threshold_probability), []
    for rule in rules:
        members = cohort.members(rule.group)[predictions.row]
        cell, others = score_rows(rule.group, whole.take(members)), score_rows(EVERYONE, whole.take(~members))
        # A group without events has no slope, and its level then tells the fault.
        metric = LEVEL if cell.values[rule.metric] is None else rule.metric
        if (value := cell.values[metric]) is None:
            continue
        rest = Estimate(others.values[metric] or 0, *others.intervals[metric]) if metric in others.intervals else None
        direction = 1 if value > (rest.value if rest else 1) else -1
        if direction == rule.direction or metric != rule.metric:
            found.append(SearchedGroup(metric=metric, direction=direction, p=rule.p, cell=cell, rest=rest))
    return found
