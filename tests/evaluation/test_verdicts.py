"""The matched control, the verdicts and the recommendation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from equiprog.config.study import Study
from equiprog.data.groups import EVERYONE, Group
from equiprog.evaluation.recommendation import recommend
from equiprog.evaluation.verdicts import Judgement, compare, differences, holm, judge_targets, matched_control
from tests.helpers.samples import sample_of
from tests.helpers.simulated_studies import STUDY, dp_study, reseeded, simulated

A, B = Group.of(("race", "a")), Group.of(("race", "b"))
FOLDS = 10


def flagging(events, others, folds=FOLDS):
    """Each fold has 10 events and 40 other rows. By score, 5 events lead, then events are every ninth row or so.

    The first `events` of a fold's events are flagged, and the first `others` of its other rows.
    """
    outcome = np.isin(np.arange(50), [0, 1, 2, 3, 4, 13, 22, 31, 40, 49])
    flags = [
        np.where(outcome, outcome.cumsum() <= caught, (~outcome).cumsum() <= alarms)
        for caught, alarms in np.broadcast(events, np.broadcast_to(others, folds))
    ]
    sample = sample_of(
        np.tile(outcome, folds), np.tile(np.linspace(0.9, 0.1, 50), folds), fold=np.arange(folds).repeat(50)
    )
    return replace(sample, flagged=np.concatenate(flags))


ORIGINAL = flagging(5, 4)


def test_the_control_flags_as_many_rows_in_each_fold_and_shares_ties():
    original = sample_of(
        [1, 0, 1, 0, 1, 0, 0], [0.9, 0.5, 0.5, 0.1, 0.2, 0.8, 0.3], fold=np.array([0, 0, 0, 0, 1, 1, 2])
    )
    method = replace(original, flagged=np.array([0, 0, 1, 1, 1, 0, 0], bool))
    assert matched_control(original, method).flagged.tolist() == [1, 0.5, 0.5, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("original", "method", "verdict"),
    [
        (ORIGINAL, flagging(8, 2), "helps"),
        # The original's own ranking, cut lower: recall rises by 0.1 as specificity falls by 0.025.
        (flagging(5, 7), flagging(6, 8), "threshold-effect"),
        (ORIGINAL, flagging(3, 6), "harms"),
        # Recall rises, but balanced accuracy falls.
        (flagging(5, 0), flagging(6, 15), "harms"),
        (flagging(9, 32), flagging(8, 2), "ranks-better"),
        (ORIGINAL, ORIGINAL, "no-evidence"),
        (flagging(5, 4, folds=1), flagging(8, 2, folds=1), "too-few-events"),
    ],
)
def test_each_verdict(original, method, verdict):
    assert compare(A, original, method).verdict == verdict


def test_a_gain_in_a_few_folds_is_training_noise():
    gains = np.array([5, 5, 0, 0, 0, 0, 0, 0, 0, 0])
    found = compare(A, ORIGINAL, flagging(5 + gains, 4))
    # Over patients alone, ten events gained and none lost would pass.
    assert found.changes["recall_c1"].low > 0
    recall, reference = found.differences["recall_c1"], ttest_1samp(gains / 10, 0)
    assert recall[:4] == pytest.approx((0.1, *reference.confidence_interval(), reference.pvalue))
    assert found.verdict == "no-evidence"


def test_one_split_trained_once_shows_nothing():
    once = [
        replace(sample, fold=0 * sample.fold, folds=1, cross_validated=False) for sample in (ORIGINAL, flagging(8, 2))
    ]
    assert differences(*once)["recall_c1"].low > 0
    assert compare(A, *once).verdict == "no-evidence"


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    slight = ORIGINAL, flagging(np.array([6, 6, 6, 6, 6, 5, 5, 5, 5, 5]), np.array([3, 3, 3, 3, 3, 4, 4, 4, 4, 4]))
    assert judge_targets({A: slight})[0].verdict == "helps"
    others = {Group.of(("age", str(place))): (ORIGINAL, ORIGINAL) for place in range(5)}
    assert judge_targets({A: slight} | others)[0].verdict == "no-evidence"


def judgement(method, cohort, **targets):
    compared = [compare(Group.of(("race", label)), ORIGINAL, sample) for label, sample in targets.items()]
    overall = compare(EVERYONE, ORIGINAL, cohort)
    return Judgement(method=method, targets=compared, cohort=overall, separable=method.startswith("dp"))


def test_the_recommendation():
    better, best, costly = flagging(7, 2), flagging(9, 2), flagging(5, 20)
    dp = judgement("dp", better, a=better, b=flagging(3, 6))
    assert recommend([dp]) == ("dp", [A])
    assert recommend([dp, judgement("dp-smote", better, a=ORIGINAL, b=best)]) == ("dp-smote", [B])
    assert recommend([judgement("dp", ORIGINAL, a=ORIGINAL)]) is None
    # It helps a target, but lowers the whole cohort's net benefit.
    assert recommend([judgement("dp", costly, a=best)]) is None
    # One model for everyone cannot be kept from the target that it harms.
    assert recommend([judgement("smote", better, a=best, b=flagging(3, 6))]) is None
    assert recommend([judgement("smote", better, a=ORIGINAL)]) == ("smote", [])


def test_dp_helps_where_the_targets_risk_factors_differ_and_not_where_none_does():
    assert dp_study(10_000, 5, seed=0).verdict == "helps"
    assert dp_study(10_000, 0, seed=0).verdict != "helps"


def test_a_reseeded_original_is_no_evidence():
    study = Study.model_validate(STUDY | {"model": {"epochs": 5}})
    verdicts = reseeded(simulated(10_000, 0, seed=0), study, range(6))
    assert verdicts.count("no-evidence") >= 0.9 * len(verdicts)
