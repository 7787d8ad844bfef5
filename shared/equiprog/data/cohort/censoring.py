"""Each row's censoring weight, from the strata that the study calls for."""

from collections.abc import Iterator, Mapping

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.follow_up import FollowUp
from equiprog.data.cohort.outcome import RowOutcomes
from equiprog.data.settings import CohortSettings, ScoreColumn

SCORE_BANDS = 5
# A stratum with fewer rows followed to the horizon would put all its weight on a handful of patients.
FEWEST_FOLLOWED = 10
# A given score's rows are split where the log-rank test of their censoring gives less than this.
ALPHA = 0.001


def weights_of_recorded(
    outcomes: RowOutcomes,
    group_codes: Integers,
    scores: Mapping[str, Floats],
    settings: CohortSettings,
    sample: Integers,
) -> Floats:
    """Estimated within each `sample` of the recorded rows, so that test outcomes cannot reach training."""
    weights, recorded = np.ones(len(sample)), outcomes.recorded
    if outcomes.follow_up is None:
        return weights
    follow_up, flagged = outcomes.follow_up[recorded], np.zeros(len(sample), np.bool_)
    bands = (_bands(scores[score.column][recorded], score) for score in settings.score)
    strata = [*group_codes[:, recorded], *bands]
    if settings.score and (first := settings.score[0]).threshold is not None:
        flagged = first.reaches(scores[first.column][recorded], first.threshold)
    for part in np.unique(sample):
        rows = np.flatnonzero(sample == part)
        within = [codes[rows] for codes in strata]
        if settings.score:
            weights[rows] = _where_censoring_differs(follow_up[rows], flagged[rows], within)
        else:
            weights[rows] = censoring_weights(follow_up[rows], within)
    return weights


def censoring_weights(follow_up: FollowUp, attributes: list[Integers]) -> Floats:
    """Kaplan-Meier weights within strata, split by one attribute after another while the rows allow.

    The attribute that says most about who is censored goes first, so the order in the study does not matter.
    """
    weights = follow_up.inverse_probabilities()
    if not attributes or not follow_up.censored.any():
        return weights
    first = int(np.argmax([_between_group_squares(follow_up.censored, groups) for groups in attributes]))
    for rows, others in _strata(follow_up, attributes, first):
        weights[rows] = censoring_weights(follow_up[rows], others)
    return weights


def _between_group_squares(censored: Mask, groups: Integers) -> float:
    """The sum of squares, up to a constant."""
    return float((np.bincount(groups, censored) ** 2 / np.maximum(np.bincount(groups), 1)).sum())


def _strata(follow_up: FollowUp, attributes: list[Integers], first: int) -> Iterator[tuple[Integers, list[Integers]]]:
    """The groups of the `first` attribute that are large enough: their rows, and the other attributes of those."""
    groups, others = attributes[first], attributes[:first] + attributes[first + 1 :]
    for group in np.flatnonzero(np.bincount(groups[follow_up.reached_horizon]) >= FEWEST_FOLLOWED):
        rows = np.flatnonzero(groups == group)
        yield rows, [codes[rows] for codes in others]


def _bands(scores: Floats, score: ScoreColumn) -> Integers:
    rising = np.nan_to_num(score.sign * scores, nan=-np.inf)
    edges = np.quantile(rising, np.arange(1, SCORE_BANDS) / SCORE_BANDS, method="lower")
    return np.searchsorted(edges, rising).astype(np.uint8)


def _by_flags(follow_up: FollowUp, flagged: Mask) -> Floats:
    """Apart for the flagged and the others, which makes net benefit that of decision curve analysis."""
    sides = [rows for rows in (np.flatnonzero(flagged), np.flatnonzero(~flagged)) if len(rows)]
    if any(follow_up[rows].incidence() is None for rows in sides):
        sides = [np.arange(len(flagged))]
    weights = np.empty(len(flagged))
    for rows in sides:
        weights[rows] = follow_up[rows].inverse_probabilities()
    return weights


def _where_censoring_differs(follow_up: FollowUp, flagged: Mask, strata: list[Integers]) -> Floats:
    """A split that the data does not call for would only add noise, and move the whole off Kaplan-Meier's figure."""
    weights = _by_flags(follow_up, flagged)
    if not strata or not follow_up.censored.any():
        return weights
    expected = _expected_censorings(follow_up)
    chances = [_log_rank(follow_up.censored, expected, codes) for codes in strata]
    if min(chances) < np.log(ALPHA):
        for rows, others in _strata(follow_up, strata, int(np.argmin(chances))):
            weights[rows] = _where_censoring_differs(follow_up[rows], flagged[rows], others)
    return weights


def _expected_censorings(follow_up: FollowUp) -> Floats:
    """Each row's cumulative hazard of censoring, up to its own time. Patients are counted, and not their weights."""
    step = follow_up.step
    hazard = np.bincount(step, follow_up.censored) / np.bincount(step)[::-1].cumsum()[::-1]
    return np.asarray(hazard.cumsum()[step])


def _log_rank(censored: Mask, expected: Floats, groups: Integers) -> float:
    """The logarithm of its p-value. Where that underflows, the statistic still orders the strata."""
    from scipy.special import chdtrc

    seen, due = np.bincount(groups, censored), np.bincount(groups, expected)
    count = np.count_nonzero(due)
    if count < 2:
        return 0
    statistic = float(((seen - due)[due > 0] ** 2 / due[due > 0]).sum())
    p = chdtrc(count - 1, statistic)
    return float(np.log(p)) if p else -statistic
