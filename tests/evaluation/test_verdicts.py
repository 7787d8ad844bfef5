"""The matched control, the differences and the verdicts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from equiprog.data.groups import Group
from equiprog.evaluation.differences import auc_difference, flag_differences, loss_differences
from equiprog.evaluation.intervals import Z
from equiprog.evaluation.verdicts import allow_for_groups, compare, holm, matched_control
from tests.helpers.comparisons import DOWN, FLAT, UP, change, comparison
from tests.helpers.samples import sample_of
from tests.helpers.simulated_studies import dp_study

A = Group.of(("race", "a"))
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
        # Thirty false alarms are spared for one event, which is a gain at odds of 3 to 7 and a loss at 1 to 49.
        (flagging(9, 32), flagging(8, 2), "helps"),
        (replace(flagging(9, 32), threshold_probability=0.02), flagging(8, 2), "ranks-better"),
        (ORIGINAL, ORIGINAL, "no-evidence"),
        (flagging(5, 4, folds=1), flagging(8, 2, folds=1), "too-few-events"),
    ],
)
def test_each_verdict(original, method, verdict):
    assert compare(A, original, method).verdict == verdict


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ({"roc": UP}, "helps"),
        ({"roc": UP, "recall_c1": change(-0.01, 0.8)}, "ranks-better"),
        ({"roc": UP, "recall_c1": DOWN, "net_benefit": UP}, "helps"),
        ({"roc": UP, "balanced_accuracy": DOWN}, "harms"),
        ({"net_benefit": UP}, "helps"),
        ({"net_benefit": UP, "roc": DOWN}, "no-evidence"),
        ({"log_loss": DOWN}, "better-calibrated"),
        ({"log_loss": UP}, "no-evidence"),
        ({"log_loss": DOWN, "recall_c0": DOWN}, "no-evidence"),
        ({"log_loss": DOWN, "recall_c1": UP}, "threshold-effect"),
        ({"recall_c1": UP, "control": change(0.01, 0.5, margin=0.039)}, "threshold-effect"),
        ({"recall_c1": UP, "control": change(0.01, 0.5, margin=0.041)}, "catches-more"),
        # The AUC's interval excludes 0, though its test fails once other groups are allowed for.
        ({"recall_c1": UP, "roc": change(0.03, 0.1, margin=0.02)}, "catches-more"),
    ],
)
def test_the_verdict_table(differences, verdict):
    assert comparison(A, **differences).verdict == verdict


def test_a_comparison_that_never_tested_the_auc_cannot_help_by_net_benefit():
    stored = comparison(A).model_copy(update={"differences": {"recall_c1": UP, "control": FLAT, "net_benefit": UP}})
    assert stored.verdict == "threshold-effect"


def test_a_method_that_keeps_the_order_meets_no_control():
    found = compare(A, flagging(5, 7), flagging(6, 8), keeps_order=True)
    assert "control" not in found.differences
    assert found.verdict == "threshold-effect"


def two_models(seed, rows=600, folds=5, copies=1):
    """Equally good, with tied scores and unequal weights. Each patient has `copies` identical rows."""
    random = np.random.default_rng(seed)
    outcome, weight, fold = random.random(rows) < 0.15, random.uniform(1, 3, rows), np.arange(rows) * folds // rows
    risks = (1 / (1 + np.exp(2 - outcome - random.normal(size=(2, rows))))).round(2).clip(0.01, 0.99)
    at = np.arange(rows).repeat(copies)
    return [sample_of(outcome[at], risk[at], at, weight[at], fold[at]) for risk in risks]


def test_the_differences_in_auc_and_losses_equal_scikit_learns():
    before, after = two_models(0)
    by_fold = [
        [roc_auc_score(fold.outcome, fold.score, sample_weight=fold.weight) for fold in sample.by_fold()]
        for sample in (before, after)
    ]
    events = [fold.weight[fold.outcome].sum() for fold in before.by_fold()]
    expected = np.average(np.subtract(*by_fold[::-1]), weights=events)
    assert auc_difference(before, after)["roc"].value == pytest.approx(expected)
    for name, loss in ("log_loss", log_loss), ("brier", brier_score_loss):
        old, new = (loss(sample.outcome, sample.risk, sample_weight=sample.weight) for sample in (before, after))
        assert loss_differences(before, after)[name].value == pytest.approx(new - old)


def test_the_auc_ignores_each_folds_own_calibration():
    before, _ = two_models(0)
    assert auc_difference(before, replace(before, score=before.score ** (1 + before.fold)))["roc"][:4] == (0, 0, 0, 1)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_standard_errors_match_the_spread_over_cohorts_however_many_rows_a_patient_has(copies):
    pairs = [two_models(seed, folds=1, copies=copies) for seed in range(200)]
    found = [auc_difference(*pair) | loss_differences(*pair) for pair in pairs]
    for name in "roc", "log_loss", "brier":
        values, _, highs = np.array([differences[name][:3] for differences in found]).T
        assert (highs - values).mean() / Z == pytest.approx(values.std(), rel=0.12)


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
    assert flag_differences(*once)["recall_c1"].low > 0
    assert compare(A, *once).verdict == "no-evidence"


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    slight = ORIGINAL, flagging(np.array([6, 6, 6, 6, 6, 5, 5, 5, 5, 5]), np.array([3, 3, 3, 3, 3, 4, 4, 4, 4, 4]))
    assert allow_for_groups([compare(A, *slight)])[0].verdict == "helps"
    others = [compare(Group.of(("age", str(place))), ORIGINAL, ORIGINAL) for place in range(5)]
    assert allow_for_groups([compare(A, *slight), *others])[0].verdict == "no-evidence"


def test_dp_helps_where_the_targets_risk_factors_differ_and_not_where_none_does():
    assert dp_study(10_000, 5, seed=0).verdict == "helps"
    assert dp_study(10_000, 0, seed=0).verdict != "helps"
