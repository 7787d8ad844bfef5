"""The bootstrap, further metrics and the confidence intervals, against scikit-learn, SciPy and slow resampling."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest, poisson
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from equiprog.evaluation import curves, ranking
from equiprog.evaluation.bootstrap import bootstrap_sum
from equiprog.evaluation.disparity import chance_metrics, chance_ratios
from equiprog.evaluation.intervals import Estimate, bootstrap_se, estimates, paired_changes, wilson
from equiprog.evaluation.metrics import OF_RISKS, all_metrics
from equiprog.evaluation.sample import measure
from tests.helpers import simulated_audits
from tests.helpers.samples import sample_of
from tests.helpers.simulated_studies import coverage


def simulated(rows, seed=0, places=2):
    random = np.random.default_rng(seed)
    risk = random.beta(1, 3, rows).round(places)
    return sample_of(random.random(rows) < risk, risk, random.integers(rows // 2, size=rows), 1 + random.random(rows))


def intervals(sample):
    return estimates(measure(sample)[0], lambda: sample)


def counts_in(replicate, sample):
    return np.array([bootstrap_sum(start[None], np.ones(1))[replicate] for start in sample.start])


def fitted_slope(risk, outcome, weight):
    logit = np.log(risk.clip(0.001, 0.999) / (1 - risk.clip(0.001, 0.999)))[:, None]
    return LogisticRegression(C=np.inf, tol=1e-10).fit(logit, outcome, sample_weight=weight).coef_.item()


@pytest.mark.parametrize("places", [1, 9])
@pytest.mark.parametrize("replicate", [0, 1, 1000])
def test_a_replicate_is_the_metric_of_the_patients_that_it_takes(replicate, places):
    sample = simulated(600, places=places)
    weight = sample.weight * counts_in(replicate, sample)
    outcome, risk, flagged, weight = (
        column[weight > 0] for column in (sample.outcome, sample.risk, sample.flagged, weight)
    )
    expected = all_metrics(outcome, risk, flagged, weight) | {
        "roc": metrics.roc_auc_score(outcome, risk, sample_weight=weight),
        "average_precision": metrics.average_precision_score(outcome, risk, sample_weight=weight),
        "brier": metrics.brier_score_loss(outcome, risk, sample_weight=weight),
        "flag_rate": np.average(flagged, weights=weight),
        "observed_expected": (weight @ outcome) / (weight @ risk),
        "net_benefit": np.average(flagged * np.where(outcome, 1, -3 / 7), weights=weight),
    }
    found = {name: values[replicate] for name, values in measure(sample)[0].items()}
    # A replicate's slope is one step from the observed fit.
    assert found.pop("calibration_slope") == pytest.approx(
        fitted_slope(risk, outcome, weight), abs=0.06 if replicate else 1e-5
    )
    assert found == pytest.approx(expected, abs=1e-10)


def test_rows_of_equal_weight_are_taken_a_poisson_number_of_times():
    sample = sample_of([1] * 500, [0.5] * 500)
    counts = np.array([bootstrap_sum(start[None], np.ones(1)) for start in sample.start])
    assert np.bincount(counts[:, 1:].astype(int).ravel())[:5] / 500_000 == pytest.approx(poisson.pmf(range(5), 1), 0.1)
    values = np.repeat([2.0, 0.0, 2.0, -1.0, 0.5], 100)
    assert bootstrap_sum(sample.start, values) == pytest.approx(values @ counts)


def large(rows, shift, separation, weighted):
    random = np.random.default_rng(0)
    risk = expit(shift + separation * random.normal(size=rows))
    patient, weight = (random.integers(rows // 2, size=rows), random.lognormal(size=rows)) if weighted else (None, None)
    return sample_of(random.random(rows) < risk, risk, patient, weight)


LARGE = [(20_000, -2, 1, False), (20_000, -2, 1.5, True), (40_000, -8, 1.5, False), (5000, 3, 6, False)]


@pytest.mark.parametrize("shape", LARGE)
def test_a_large_samples_observed_values_are_exact(shape):
    sample = large(*shape)
    outcome, risk, weight = sample.outcome, sample.risk, sample.weight
    found = {name: values[0] for name, values in measure(sample)[0].items()}
    expected = {
        "roc": metrics.roc_auc_score(outcome, risk, sample_weight=weight),
        "average_precision": metrics.average_precision_score(outcome, risk, sample_weight=weight),
        "brier": metrics.brier_score_loss(outcome, risk, sample_weight=weight),
        "observed_expected": (weight @ outcome) / (weight @ risk),
    }
    for name, positive, score in ("pr_c1", outcome, risk), ("pr_c0", ~outcome, -risk):
        precision, recall, _ = metrics.precision_recall_curve(positive, score, sample_weight=weight)
        expected[name] = metrics.auc(recall, precision)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-10)
    assert found["calibration_slope"] == pytest.approx(fitted_slope(risk, outcome, weight), abs=1e-4)


@pytest.mark.parametrize("shape", LARGE)
def test_sharing_levels_hardly_moves_an_interval_or_that_of_a_small_change(shape, monkeypatch):
    before = large(*shape)
    noise = np.random.default_rng(1).normal(0, 0.1, len(before.risk))
    after = replace(before, risk=expit(logit(before.risk) + noise))

    def measured():
        old, new = measure(replace(before))[0], measure(replace(after))[0]
        return estimates(old, lambda: before), paired_changes(old, new)

    shared = measured()
    monkeypatch.setattr(ranking, "MOST_LEVELS", len(before.risk))
    for found, exact, tolerance in zip(shared, measured(), (0.01, 0.03), strict=True):
        for name in OF_RISKS:
            width = exact[name].high - exact[name].low
            np.testing.assert_allclose(found[name], exact[name], 0, tolerance * width, err_msg=name)


def test_the_replicates_vary_as_patients_do_and_not_as_rows():
    outcome, risk = [1] * 400, [0.9] * 300 + [0.1] * 100
    once, tenfold = sample_of(outcome, risk), sample_of(outcome * 10, risk * 10, np.tile(np.arange(400), 10))
    for sample in once, tenfold:
        assert bootstrap_se(measure(sample)[0]["recall_c1"]) == pytest.approx((0.75 * 0.25 / 400) ** 0.5, rel=0.07)


def test_unequal_weights_widen_an_interval():
    weight = np.tile([1.0, 9.0], 200)
    replicates = measure(sample_of([1] * 400, [0.9] * 200 + [0.1] * 200, weight=weight))[0]["recall_c1"]
    assert bootstrap_se(replicates) == pytest.approx(0.5 * (weight @ weight) ** 0.5 / weight.sum(), rel=0.07)


def test_differences_are_paired():
    before = simulated(2000)
    after = replace(before, flagged=before.risk >= 0.29)
    _, low, high = paired_changes(measure(before)[0], measure(after)[0])["recall_c1"]
    alone = intervals(before)["recall_c1"]
    assert 0 < high - low < (alone.high - alone.low) / 2


@pytest.mark.parametrize(("caught", "events"), [(0, 5), (24, 30), (30, 30)])
def test_wilsons_interval(caught, events):
    expected = binomtest(caught, events).proportion_ci(method="wilson")
    assert wilson(caught / events, events)[1:] == pytest.approx(expected)


def test_a_perfect_model_keeps_its_doubt_which_counts_patients():
    found = intervals(sample_of([1] * 30 + [0] * 50, [0.9] * 30 + [0.1] * 50, np.arange(80) // 10))
    assert found["recall_c1"] == pytest.approx(wilson(1, 3))
    for name in "recall_c0", "precision_c1", "f1_c1", "pr_c1", "roc", "balanced_accuracy", "mcc", "accuracy":
        assert found[name].low < 0.8
        assert found[name].high == pytest.approx(1)
    assert "calibration_slope" not in found


def test_newcombes_worked_example():
    assert wilson(56 / 70, 70).minus(wilson(48 / 80, 80)) == pytest.approx(Estimate(0.2, 0.0524, 0.3339), abs=1e-4)


def test_a_holdouts_repeats_are_averaged_and_are_no_further_patients():
    once = simulated(300)
    twice = replace(once.take(np.tile(np.arange(300), 2)), fold=np.repeat([0, 1], 300), folds=2, cross_validated=False)
    assert np.array(list(intervals(twice).values())) == pytest.approx(np.array(list(intervals(once).values())))
    twice.flagged[300:] = True
    assert intervals(twice)["recall_c1"].value == pytest.approx((intervals(once)["recall_c1"].value + 1) / 2)


@pytest.mark.parametrize(("events", "recall", "rows_each"), [(30, 0.5, 1), (30, 0.9, 3), (300, 0.8, 3)])
def test_recall_intervals_cover_the_truth(events, recall, rows_each):
    assert 0.91 <= coverage(events, recall, rows_each, sets=400) <= 0.985


@pytest.mark.parametrize(("events", "non_events", "auc"), [(20, 200, 0.95), (20, 200, 0.75), (60, 300, 0.8)])
def test_every_interval_covers_the_truth_and_not_by_being_vast(events, non_events, auc):
    covered = simulated_audits.coverage(events, non_events, auc, sets=400)
    assert 0.92 <= covered["roc"] <= 0.995
    assert {name: share for name, share in covered.items() if share < 0.9} == {}


def test_with_many_events_an_aucs_interval_is_delongs():
    random, outcome = np.random.default_rng(0), np.arange(2000) < 500
    risk = random.normal(size=2000) + 1.2 * outcome
    wins = risk[outcome, None] > risk[~outcome]
    error = (wins.mean(axis=1).var() / 500 + wins.mean(axis=0).var() / 1500) ** 0.5
    _, low, high = intervals(sample_of(outcome, 1 / (1 + np.exp(-risk))))["roc"]
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.07)


@pytest.mark.parametrize("events", [0, 1, 3, 40])
def test_observed_over_expected_has_the_exact_interval_of_the_events(events):
    found = intervals(sample_of(np.arange(40) < events, [0.1] * 40))["observed_expected"]
    exact = binomtest(events, 40).proportion_ci()
    assert found == pytest.approx((events / 4, exact.low / 0.1, exact.high / 0.1), rel=0.05, abs=0.002)


def test_no_interval_is_a_point_for_want_of_events_or_flags():
    for events in 0, 2:
        found = intervals(sample_of(np.arange(40) < events, np.linspace(0.05, 0.1, 40)))
        assert [name for name, (_, low, high) in found.items() if high - low < 0.03] == []


def test_the_decision_curve_is_the_net_benefit_at_each_threshold():
    sample = simulated(2000)
    points = curves.decision_curve(curves.risk_bands(sample))
    assert len(points) > 15
    for threshold, benefit in points:
        gain = (sample.risk >= threshold) * np.where(sample.outcome, 1, -threshold / (1 - threshold))
        assert benefit == pytest.approx(np.average(gain, weights=sample.weight))


def test_bands_are_merged_until_none_is_small():
    sample = sample_of([0] * 20 + [1, 0] * 12 + [1, 0] * 11 + [1] * 3, [0.1] * 20 + [0.3] * 24 + [0.6] * 22 + [0.9] * 3)
    bands = curves.merged(curves.risk_bands(sample), 11)
    assert [(band.events, band.non_events) for band in bands] == [(12, 32), (14, 11)]
    assert np.ravel(curves.calibration_curve(bands)) == pytest.approx([9.2 / 44, 12 / 44, 15.9 / 25, 14 / 25])
    assert curves.merged(curves.risk_bands(sample), 27) == []


@pytest.mark.parametrize(("rows_each", "drawn"), [(1, True), (1, False), (5, False)])
def test_chance_disparity_is_that_of_shuffling_patients_within_each_outcome(rows_each, drawn):
    random, sizes = np.random.default_rng(0), [25, 60, 2000]
    group, risk = np.repeat([0, 1, 2], sizes), random.random(sum(sizes))
    ratios = []
    for _ in range(2000):
        recalls = np.bincount(group, random.permutation(risk >= 0.3)) / sizes
        ratios.append(recalls.max() / recalls.min())
    # The non-events are all in the small groups, which must not thin out those groups' events.
    patient = np.repeat(np.arange(len(group) + 500), rows_each)
    sample = sample_of(patient < len(group), np.append(risk, np.zeros(500))[patient], patient)
    sample = replace(sample, one_row_each=drawn)
    recalls = chance_metrics(sample, np.append(group, np.arange(500) % 2)[patient], 3)[0]
    assert chance_ratios(recalls, [0, 1, 2]) == pytest.approx(np.quantile(ratios, [0.5, 0.95]), rel=0.04)
    assert chance_ratios(recalls, [2]) == (None, None)
