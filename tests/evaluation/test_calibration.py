import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from equiprog.data.partition import Validation
from equiprog.evaluation.calibration import LEAST_SLOPE, calibrate
from equiprog.evaluation.logistic import newton


def calibrated(scores, outcome, weight=None):
    outcome = np.array(outcome, bool)
    rows = Validation(np.arange(len(outcome)), outcome, np.ones(len(outcome)) if weight is None else weight)
    return calibrate(rows, np.array(scores, float), "logistic")[0]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.001, 0), (6, 0), (1, 9), (4, -8), (0.05, -12)])
@pytest.mark.parametrize("rows", [30, 3000])
def test_the_line_is_scikit_learns_with_platts_targets(scale, shift, rows):
    random = np.random.default_rng(rows)
    signal, weight = random.normal(size=rows), random.uniform(1, 3, rows)
    outcome, scores = random.random(rows) < expit(1.5 * signal - 1), expit(scale * signal + shift)
    events = outcome.sum()
    target = np.where(outcome, (events + 1) / (events + 2), 1 / (rows - events + 2))
    reference = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(
        np.tile(signal, 2)[:, None], np.arange(2 * rows) < rows, np.append(weight * target, weight * (1 - target))
    )
    expected = reference.predict_proba(signal[:, None])[:, 1]
    np.testing.assert_allclose(calibrated(scores, outcome, weight)(scores), expected, atol=1e-6)


def test_scores_that_separate_the_classes_give_no_risk_of_0_or_1():
    # With three of each class, Platt's targets are 1/5 and 4/5.
    calibrator = calibrated([0.1] * 3 + [0.9] * 3, [0] * 3 + [1] * 3)
    assert calibrator(np.array([0.1, 0.9])) == pytest.approx([1 / 5, 4 / 5])
    lowest, highest = calibrator(np.array([0.0, 1.0]))
    assert 0 < lowest < highest < 1


def test_a_constant_score_gets_about_the_event_rate():
    assert calibrated([0.7] * 1000, np.arange(1000) < 200)(np.array([0.7])) == pytest.approx(0.2, abs=1e-3)


def test_reversed_scores_keep_their_order():
    scores = np.linspace(0.1, 0.9, 40)
    risks = calibrated(scores, scores < 0.3)(scores)
    assert np.diff(logit(risks)) == pytest.approx(LEAST_SLOPE * np.diff(logit(scores)))
    assert risks.mean() == pytest.approx(0.25, abs=0.01)


def test_newtons_method_finds_scikit_learns_ridge_regression_from_far_away():
    random = np.random.default_rng(0)
    design = random.normal(size=(200, 3))
    outcome = random.random(200) < 1 / (1 + np.exp(-design @ [2, -1, 0]))

    def derivatives(coefficients):
        risk = 1 / (1 + np.exp(-design @ coefficients))
        return (outcome - risk) @ design - coefficients, (design.T * risk * (1 - risk)) @ design + np.eye(3)

    expected = LogisticRegression(fit_intercept=False, tol=1e-10).fit(design, outcome).coef_[0]
    assert newton(derivatives, np.array([-15.0, 15.0, 15.0]), 1e-8) == pytest.approx(expected, abs=1e-5)
